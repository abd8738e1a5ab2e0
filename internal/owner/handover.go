package owner

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// HandedOver reports whether somebody set the owner label by hand, and the new owner has not
// claimed the balancer yet.
func HandedOver(b *balancer.Balancer) bool {
	return b.Labels.Has(LabelServiceUID) && b.Labels[LabelServiceUID] != b.Labels[LabelClaimedUID]
}

// EverHandedOver reports whether the balancer was handed over, claimed since or not. Somebody wants
// its address kept, so no message may suggest deleting it.
func EverHandedOver(b *balancer.Balancer) bool { return HandedOver(b) || b.Labels.Has(LabelHandOver) }

// InTransit reports whether the balancer was handed over from another Service of robotlb's, and is
// not claimed yet. HandedOver is also true of one that the Rust robotlb labelled for its Service.
func InTransit(b *balancer.Balancer) bool { return HandedOver(b) && b.Labels.Has(LabelClusterID) }

// handOverNumber is higher for a later hand-over to the same Service, and 0 for none.
func handOverNumber(b *balancer.Balancer) int {
	number, _ := strconv.Atoi(b.Labels[LabelHandOver])
	return number
}

// sortByPreference puts the balancer to serve first: the one handed over last, else the one whose
// address is in the Service's status, since clients already use it, else the oldest.
func (id Identity) sortByPreference(found []*balancer.Balancer) {
	// A balancer that is handed back before anybody has claimed it has its old labels again, so only its replacement shows that.
	replaced := map[string]bool{}
	for _, b := range found {
		replaced[b.Labels[LabelReplaces]] = true
	}
	cameBack := func(b *balancer.Balancer) bool { return replaced[strconv.FormatInt(b.ID, 10)] }
	slices.SortFunc(found, func(a, b *balancer.Balancer) int {
		byNumber := cmp.Compare(handOverNumber(b), handOverNumber(a))
		if HandedOver(a) && HandedOver(b) {
			// Both numbers were given for previous owners.
			byNumber = 0
		}
		return cmp.Or(trueFirst(HandedOver(a), HandedOver(b)), byNumber, trueFirst(cameBack(a), cameBack(b)),
			trueFirst(id.publishes(a), id.publishes(b)), cmp.Compare(a.ID, b.ID))
	})
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// numberHandOver adds to the labels for a new owner what keeps a balancer that was handed over ahead of its duplicates.
func numberHandOver(r Record, labels balancer.Labels) balancer.Labels {
	if r.Balancer == nil || !HandedOver(r.Balancer) {
		return labels
	}
	number := 1
	for _, other := range r.Duplicates {
		number = max(number, handOverNumber(other)+1)
	}
	labels[LabelHandOver] = strconv.Itoa(number)
	// Of two hand-overs at once, the other would look like the later one as soon as this one is claimed.
	// But the members of a group cannot be served without the claim.
	if !r.Owner.Shared && slices.ContainsFunc(r.Duplicates, HandedOver) {
		delete(labels, LabelClaimedUID)
	}
	return labels
}

// LostTo returns the balancer that has the Service's address and is now another Service's, or nil.
// It is for a Service that has no balancer.
func (id Identity) LostTo(all []*balancer.Balancer) *balancer.Balancer {
	found, _ := slicex.Find(all, func(b *balancer.Balancer) bool { return b.Labels.Has(LabelClusterID) && !unlabelled(b) && id.Had(b) })
	return found
}

// handOverCommand contains only IDs and UIDs, because it gets pasted into a shell and a name is untrusted input.
func (id Identity) handOverCommand(b *balancer.Balancer) string {
	label := LabelServiceUID
	if id.Owner.AsHCCM && unlabelled(b) {
		// Another tool may have made the balancer, and expects no label but this one.
		label = LabelHCCM
	}
	return fmt.Sprintf("hcloud load-balancer add-label --overwrite %d %s=%s", b.ID, label, id.Owner.UID)
}
