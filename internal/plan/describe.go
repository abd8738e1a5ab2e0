package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
)

// Action is the verb of a change. Scripts read it, so it is never renamed.
type Action string

// The actions.
const (
	ActionCreate Action = "create"
	ActionAdopt  Action = "adopt"
	ActionRetain Action = "retain"
	ActionDelete Action = "delete"
	ActionAdd    Action = "add"
	ActionChange Action = "change"
	ActionRemove Action = "remove"
	ActionRetry  Action = "retry"
)

// Change describes a step.
type Change struct {
	Action Action
	// Subject is what it acts on, such as "listener 443".
	Subject string
	Details []Detail
}

// Detail is one field of a change. From or To is empty for a field that comes or goes.
type Detail struct {
	Field, From, To string
}

func (d Detail) String() string {
	switch {
	case d.From == "":
		return strings.TrimSpace(d.Field + " " + d.To)
	case d.To == "":
		return strings.TrimSpace(d.Field + " " + d.From + " -> none")
	default:
		return strings.TrimSpace(d.Field + " " + d.From + " -> " + d.To)
	}
}

// Title is a step's description without its details, for use in a message.
func Title(step Step) string {
	change := step.Describe()
	return string(change.Action) + " " + change.Subject
}

func (c Change) String() string {
	text := string(c.Action) + " " + c.Subject
	if len(c.Details) == 0 {
		return text
	}
	details := make([]string, len(c.Details))
	for i, detail := range c.Details {
		details[i] = detail.String()
	}
	return text + " (" + strings.Join(details, ", ") + ")"
}

func changed(subject, from, to string) Change {
	return Change{ActionChange, subject, []Detail{{From: from, To: to}}}
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// Describe implements Step.
func (s Create) Describe() Change {
	b := s.Balancer
	details := []Detail{
		{Field: "type", To: b.Type.Name},
		{Field: "in", To: cmp.Or(b.Location.Name, b.Location.Zone)},
		{Field: "algorithm", To: string(b.Algorithm)},
	}
	if !b.Public {
		details = append(details, Detail{Field: "public interface", To: onOff(false)})
	}
	for _, address := range []balancer.PublicAddress{b.IPv4, b.IPv6} {
		if address.PrimaryIP != 0 {
			details = append(details, Detail{Field: "Primary IP", To: address.IP.String()})
		}
	}
	if b.Network != 0 {
		details = append(details, Detail{Field: "network", To: strconv.FormatInt(b.Network, 10)})
	}
	for _, listener := range b.Listeners {
		details = append(details, Detail{Field: "listener", To: listener.String()})
	}
	for _, target := range b.Targets {
		details = append(details, Detail{Field: "target", To: target.String()})
	}
	return Change{ActionCreate, fmt.Sprintf("balancer %q", b.Name), details}
}

// Describe implements Step.
func (s Delete) Describe() Change {
	change := Change{Action: ActionDelete, Subject: "balancer " + s.Balancer.String()}
	if address := s.Balancer.Address(); address.IsValid() {
		change.Details = []Detail{{Field: "address", From: address.String()}}
	}
	return change
}

// Describe implements Step.
func (s SetLabels) Describe() Change {
	switch s.Purpose {
	case ToAdopt:
		return Change{ActionAdopt, "balancer " + s.Balancer.String(), s.details(false)}
	case ToRetain:
		return Change{ActionRetain, "balancer " + s.Balancer.String(), s.details(false)}
	default:
		return Change{ActionChange, "labels", s.details(true)}
	}
}

func (s SetLabels) details(withOurs bool) []Detail {
	from := s.Balancer.Labels
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(s.To))
	slices.Sort(keys)
	quoted := func(labels balancer.Labels, key string) string {
		if !labels.Has(key) {
			return ""
		}
		return strconv.Quote(labels[key])
	}
	var details []Detail
	for _, key := range slices.Compact(keys) {
		detail := Detail{key, quoted(from, key), quoted(s.To, key)}
		if detail.From != detail.To && !slices.Contains(s.Confidential, key) && (withOurs || !strings.HasPrefix(key, balancer.LabelPrefix)) {
			details = append(details, detail)
		}
	}
	return details
}

// Describe implements Step.
func (s Rename) Describe() Change { return changed("name", strconv.Quote(s.From), strconv.Quote(s.To)) }

// Describe implements Step.
func (Protect) Describe() Change { return changed("delete protection", onOff(false), onOff(true)) }

// Describe implements Step.
func (s ChangeType) Describe() Change { return changed("type", s.From.Name, s.To.Name) }

// Describe implements Step.
func (s ChangeAlgorithm) Describe() Change { return changed("algorithm", string(s.From), string(s.To)) }

// Describe implements Step.
func (s SetPublic) Describe() Change { return changed("public interface", onOff(!s.On), onOff(s.On)) }

// Describe implements Step.
func (s SetReverseDNS) Describe() Change {
	if s.IPv6 {
		return changed("IPv6 reverse DNS", s.From, s.To)
	}
	return changed("IPv4 reverse DNS", s.From, s.To)
}

// Describe implements Step.
func (s Attach) Describe() Change {
	change := Change{ActionAdd, fmt.Sprintf("network %d", s.Network.ID), []Detail{{Field: "name", To: strconv.Quote(s.Network.Name)}}}
	if s.IP.IsValid() {
		change.Details = append(change.Details, Detail{Field: "address", To: s.IP.String()})
	}
	if s.Subnet.IsValid() {
		change.Details = append(change.Details, Detail{Field: "subnet", To: s.Subnet.String()})
	}
	return change
}

// Describe implements Step.
func (s Detach) Describe() Change {
	return Change{Action: ActionRemove, Subject: fmt.Sprintf("network %d", s.Network)}
}

// Describe implements Step.
func (s AddTarget) Describe() Change {
	return Change{ActionAdd, "target " + s.Target.String(), []Detail{{Field: "node", To: s.Node}}}
}

// Describe implements Step.
func (s RemoveTarget) Describe() Change {
	return Change{Action: ActionRemove, Subject: "target " + s.Target.String()}
}

func listenerSubject(l balancer.Listener) string { return "listener " + strconv.Itoa(l.Port) }

// Describe implements Step.
func (s AddListener) Describe() Change {
	return Change{ActionAdd, listenerSubject(s.Listener), []Detail{{To: s.Listener.String()}}}
}

// Describe implements Step.
func (s UpdateListener) Describe() Change {
	change := Change{Action: ActionChange, Subject: listenerSubject(s.To)}
	for _, difference := range s.From.Differences(s.To) {
		change.Details = append(change.Details, Detail(difference))
	}
	return change
}

// Describe implements Step.
func (s RemoveListener) Describe() Change {
	return Change{Action: ActionRemove, Subject: listenerSubject(s.Listener)}
}

func certificateSubject(domains []string) string {
	return "certificate for " + strings.Join(domains, ", ")
}

// Describe implements Step.
func (s OrderCertificate) Describe() Change {
	return Change{Action: ActionAdd, Subject: certificateSubject(s.Domains)}
}

// Describe implements Step.
func (s RetryCertificate) Describe() Change {
	return Change{Action: ActionRetry, Subject: certificateSubject(s.Certificate.Domains)}
}

// Describe implements Step.
func (s DeleteCertificate) Describe() Change {
	return Change{Action: ActionRemove, Subject: fmt.Sprintf("%s (ID %d)", certificateSubject(s.Certificate.Domains), s.Certificate.ID)}
}
