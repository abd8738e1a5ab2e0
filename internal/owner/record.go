package owner

import (
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// Use is how far a balancer serves its owner already.
type Use int

// The uses. Each includes the ones before it.
const (
	// Unused is no balancer, a retained one, or one that was handed over and still serves the previous owner.
	Unused Use = iota
	// InService means that it forwards to the Service or, as after a restore, to an earlier one of its
	// name. Its ports and settings are then nothing new, to the public or to the policy.
	InService
	// Live means that its values are the Service's last good ones. Only then is anything changed in spite of a broken setting.
	Live
)

// Record says what robotlb may do to a balancer, for a Service or a group. Its Balancer is nil if they have none.
type Record struct {
	Match
	Owner Owner
	Use   Use
	// MayLabel is false for a balancer that another tool made, which would erase the labels.
	// MayDelete is false for that too, and where the evidence is only enough to adopt a balancer.
	MayLabel, MayDelete bool
	// Grant is all that robotlb may do for guests.
	Grant Grant

	// labels are the balancer's, or those that it is to get.
	labels balancer.Labels
}

// Record returns the record of the Service's own balancer.
func (id Identity) Record(all []*balancer.Balancer) Record {
	match, _ := id.Find(all)
	return id.RecordOf(match)
}

// RecordOf returns the record of a balancer that is found already.
func (id Identity) RecordOf(match Match) Record {
	r, b := Record{Match: match, Owner: id.Owner, MayLabel: true}, match.Balancer
	if b == nil {
		return r
	}
	if match.Basis == ByGrant {
		r.MayLabel, r.Use, r.Grant = false, Live, GrantOf(b, id.Owner.Cluster)
		return r
	}
	r.labels, r.MayLabel = b.Labels, !id.IsExternal(b)
	r.MayDelete = r.MayLabel && (r.Owned() || match.Basis == ByRustName || id.Owner.Shared && InCluster(b, id.Owner.Cluster))
	switch {
	case Retained(b):
	case r.Owned() && !HandedOver(b), slices.Contains(id.Published, b.Address()), slices.Contains(id.Published, b.PrivateIP):
		r.Use = Live
	case !HandedOver(b):
		r.Use = InService
	}
	return r
}

// RecordToRelease returns the record of the next balancer that the Service has to give up. It passes
// over another tool's that is emptied already, because that one keeps its label.
func (id Identity) RecordToRelease(all []*balancer.Balancer) Record {
	match, found := id.Find(all)
	if !found {
		return id.RecordOf(match)
	}
	if b, found := slicex.Find(match.All(), func(b *balancer.Balancer) bool {
		return !id.IsExternal(b) || len(b.Listeners) > 0 || slices.ContainsFunc(b.Targets, balancer.Target.IsNode)
	}); found {
		match.Balancer = b
	}
	if r := id.RecordOf(match); r.Owned() || r.MayDelete {
		return r
	}
	return id.RecordOf(Match{})
}

// Owned reports whether the balancer carries the owner's UID already.
func (r Record) Owned() bool { return r.Balancer != nil && r.Basis.Owns() }

// MayChange reports whether the labels let robotlb write listeners and targets.
func (r Record) MayChange() bool { return !r.MayLabel || r.labels[LabelServiceUID] == r.Owner.UID }

// MayAddTargets is false for guests, unless the balancer's owner has granted that.
func (r Record) MayAddTargets() bool { return r.Basis != ByGrant || r.Grant.Targets }

// MayRemoveServers reports whether robotlb is in charge of the server targets. Otherwise they were added by hand.
func (r Record) MayRemoveServers() bool { return r.marks(MarkerServerTargets) }

// MayOrderCertificates reports whether the labels show that robotlb has managed certificates to look after.
func (r Record) MayOrderCertificates() bool { return r.marks(MarkerCertificates) }

// MayChangeReverseDNS reports whether robotlb is in charge of a reverse DNS name, so that it may set or reset it.
func (r Record) MayChangeReverseDNS(name string) bool { return r.labels.Has(MarkerReverseDNS(name)) }

// marks is always true of another tool's balancer that HCCM used. That can have no marker, and there robotlb is in charge of what HCCM was.
func (r Record) marks(marker string) bool { return r.Whole() || r.labels.Has(marker) }

// Whole reports whether the balancer is another tool's, and all its ports and nodes are the Service's.
func (r Record) Whole() bool { return !r.MayLabel && r.Basis != ByGrant }

// Membership returns who holds what on a shared balancer.
func (r Record) Membership() Membership { return MembershipIn(r.labels) }

// BalancerID is 0 while there is no balancer.
func (r Record) BalancerID() int64 {
	if r.Balancer == nil {
		return 0
	}
	return r.Balancer.ID
}

// Labels returns the labels that the record stands for.
func (r Record) Labels() balancer.Labels { return r.labels }

// With returns the record as it is once the balancer has other labels.
func (r Record) With(labels balancer.Labels) Record {
	r.labels = labels
	return r
}

// DuplicateWarnings names the further balancers that are billed for the Service.
func (id Identity) DuplicateWarnings(match Match, all []*balancer.Balancer) []notice.Notice {
	var warnings []notice.Notice
	for _, other := range match.Duplicates {
		fix := "Once no client uses its address, delete it: " + other.DeleteCommand()
		switch {
		case EverHandedOver(other):
			fix = "It was handed over too, so hand it to another Service, or remove its robotlb/ labels."
		case id.IsExternal(other):
			fix = "Another tool made it, so only remove its label " + LabelHCCM + "."
		}
		warnings = append(warnings, notice.New(notice.DuplicateBalancer,
			"The Service is served by balancer %s. Balancer %s with address %s is labelled for it as well, is not kept up to date, and is still billed. %s",
			match.Balancer, other, other.Address(), fix))
	}
	// To HCCM, a balancer with its label for this Service is the Service's, whatever robotlb has claimed since.
	id.Owner.AsHCCM = match.Basis == ByHCCMLabel
	if theirs := id.HCCMBalancer(all); theirs != nil && !id.MustNotSee(theirs) {
		warnings = append(warnings, notice.New(notice.DuplicateBalancer,
			"The Service is served by balancer %s, but Hetzner's cloud controller manager has balancer %s for it as well. Both are billed. "+
				"Check that the first is meant to exist and is as private as the second, and leave the Service to one controller.", match.Balancer, theirs))
	}
	return warnings
}
