package plan

import (
	"net/netip"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// Step is one request to Hetzner.
type Step interface {
	// Apply returns the balancer as the step leaves it, and does not change its
	// argument. Applying a step twice is the same as once.
	Apply(*balancer.Balancer) *balancer.Balancer
	// Describe says what the step does, for people and for scripts.
	Describe() Change
	// subject is the part of the step that goes into its Key.
	subject() subject
}

// StartsChecks reports whether a step gives Hetzner's health checks something new to judge.
func StartsChecks(step Step) bool {
	switch step.(type) {
	case Create, AddTarget, AddListener, UpdateListener:
		return true
	}
	return false
}

func edit(b *balancer.Balancer, change func(*balancer.Balancer)) *balancer.Balancer {
	clone := b.Clone()
	change(clone)
	return clone
}

// Create creates a balancer, with as much of its configuration as one request can carry.
type Create struct {
	// Balancer has a Location with a Name, or with only a Zone.
	Balancer *balancer.Balancer
}

// Apply implements Step.
func (s Create) Apply(*balancer.Balancer) *balancer.Balancer { return s.Balancer }

// Delete deletes the balancer. Its address is lost permanently.
type Delete struct{ Balancer *balancer.Balancer }

// Apply implements Step.
func (Delete) Apply(*balancer.Balancer) *balancer.Balancer { return nil }

// Purpose is why labels change.
type Purpose int

// The purposes.
const (
	ToUpdate Purpose = iota
	ToAdopt
	ToRetain
)

// SetLabels replaces the whole set of labels, as Hetzner does.
type SetLabels struct {
	Balancer *balancer.Balancer
	To       balancer.Labels
	Purpose  Purpose
	// Final says that the change removes an ownership or marker label, after which robotlb may no
	// longer undo what the label covered. The step must wait for every running action, because
	// Hetzner does not order label updates after them.
	Final bool
	// Confidential are the keys that the description leaves out.
	Confidential []string
}

// Apply implements Step.
func (s SetLabels) Apply(b *balancer.Balancer) *balancer.Balancer {
	return edit(b, func(b *balancer.Balancer) { b.Labels = s.To })
}

// Rename changes the balancer's name.
type Rename struct{ From, To string }

// Apply implements Step.
func (s Rename) Apply(b *balancer.Balancer) *balancer.Balancer {
	return edit(b, func(b *balancer.Balancer) { b.Name = s.To })
}

// Protect turns delete protection on. No step turns it off.
type Protect struct{}

// Apply implements Step.
func (Protect) Apply(b *balancer.Balancer) *balancer.Balancer {
	return edit(b, func(b *balancer.Balancer) { b.Protected = true })
}

// ChangeType resizes the balancer.
type ChangeType struct{ From, To balancer.Type }

// Apply implements Step.
func (s ChangeType) Apply(b *balancer.Balancer) *balancer.Balancer {
	return edit(b, func(b *balancer.Balancer) { b.Type = s.To })
}

// ChangeAlgorithm sets how targets are picked.
type ChangeAlgorithm struct{ From, To balancer.Algorithm }

// Apply implements Step.
func (s ChangeAlgorithm) Apply(b *balancer.Balancer) *balancer.Balancer {
	return edit(b, func(b *balancer.Balancer) { b.Algorithm = s.To })
}

// SetPublic turns the public interface on or off.
type SetPublic struct{ On bool }

// Apply implements Step.
func (s SetPublic) Apply(b *balancer.Balancer) *balancer.Balancer {
	return edit(b, func(b *balancer.Balancer) { b.Public = s.On })
}

// SetReverseDNS sets the reverse DNS name of one public address. An empty To restores Hetzner's default.
type SetReverseDNS struct {
	IPv6     bool
	From, To string
}

// Apply implements Step.
func (s SetReverseDNS) Apply(b *balancer.Balancer) *balancer.Balancer {
	return edit(b, func(b *balancer.Balancer) { s.Address(b).ReverseDNS = s.To })
}

// Address returns the public address that the step applies to.
func (s SetReverseDNS) Address(b *balancer.Balancer) *balancer.PublicAddress {
	if s.IPv6 {
		return &b.IPv6
	}
	return &b.IPv4
}

// Attach joins a network.
type Attach Attachment

// Apply implements Step. An address that Hetzner picks is unknown until it is read.
func (s Attach) Apply(b *balancer.Balancer) *balancer.Balancer {
	return edit(b, func(b *balancer.Balancer) { b.Network, b.PrivateIP = s.Network.ID, s.IP })
}

// Detach leaves a network.
type Detach struct{ Network int64 }

// Apply implements Step.
func (Detach) Apply(b *balancer.Balancer) *balancer.Balancer {
	return edit(b, func(b *balancer.Balancer) { b.Network, b.PrivateIP = 0, netip.Addr{} })
}

// AddTarget starts sending traffic to a node.
type AddTarget struct {
	Target balancer.Target
	Node   string
}

// Apply implements Step.
func (s AddTarget) Apply(b *balancer.Balancer) *balancer.Balancer {
	if b.HasTarget(s.Target) {
		return b
	}
	return edit(b, func(b *balancer.Balancer) {
		b.Targets = append(b.Targets, s.Target)
		b.Health = healthWithout(b, func(h balancer.TargetHealth) bool { return h.Target == s.Target })
	})
}

// RemoveTarget stops sending traffic to a target, and cuts its connections.
type RemoveTarget struct{ Target balancer.Target }

// Apply implements Step.
func (s RemoveTarget) Apply(b *balancer.Balancer) *balancer.Balancer {
	return edit(b, func(b *balancer.Balancer) {
		b.Targets = slices.DeleteFunc(b.Targets, func(t balancer.Target) bool { return t == s.Target })
	})
}

// healthWithout drops the results of earlier checks, so that they are not taken for those of the checks that a step starts.
func healthWithout(b *balancer.Balancer, earlier func(balancer.TargetHealth) bool) []balancer.TargetHealth {
	if !slices.ContainsFunc(b.Health, earlier) {
		return b.Health
	}
	return slicex.Without(b.Health, earlier)
}

// AddListener opens a port.
type AddListener struct{ Listener balancer.Listener }

// Apply implements Step.
func (s AddListener) Apply(b *balancer.Balancer) *balancer.Balancer {
	after := edit(b, func(b *balancer.Balancer) {
		if i := slices.IndexFunc(b.Listeners, func(l balancer.Listener) bool { return l.Port == s.Listener.Port }); i >= 0 {
			b.Listeners[i] = s.Listener
		} else {
			b.Listeners = append(b.Listeners, s.Listener)
		}
	})
	if current, exists := b.Listener(s.Listener.Port); !exists || current.NodePort != s.Listener.NodePort || !current.ChecksLike(s.Listener) {
		after.Health = healthWithout(b, func(h balancer.TargetHealth) bool { return h.Port == s.Listener.Port })
	}
	return after
}

// UpdateListener changes a port in place.
type UpdateListener struct{ From, To balancer.Listener }

// Apply implements Step.
func (s UpdateListener) Apply(b *balancer.Balancer) *balancer.Balancer {
	return AddListener{s.To}.Apply(b)
}

// RemoveListener closes a port.
type RemoveListener struct{ Listener balancer.Listener }

// Apply implements Step.
func (s RemoveListener) Apply(b *balancer.Balancer) *balancer.Balancer {
	return edit(b, func(b *balancer.Balancer) {
		b.Listeners = slices.DeleteFunc(b.Listeners, func(l balancer.Listener) bool { return l.Port == s.Listener.Port })
	})
}

// certificateStep is embedded by the steps that leave the balancer as it is.
type certificateStep struct{}

// Apply implements Step.
func (certificateStep) Apply(b *balancer.Balancer) *balancer.Balancer { return b }

// OrderCertificate asks Hetzner for a managed certificate.
type OrderCertificate struct {
	certificateStep
	Name    string
	Domains []string
	Labels  balancer.Labels
}

// RetryCertificate asks again for a managed certificate that failed.
type RetryCertificate struct {
	certificateStep
	Certificate balancer.Certificate
}

// DeleteCertificate removes a managed certificate that no listener presents.
type DeleteCertificate struct {
	certificateStep
	Certificate balancer.Certificate
}
