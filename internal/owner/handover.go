package owner

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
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
// address is in the Service's status, since clients already use it, else one that is not retained, else the oldest.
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
			trueFirst(id.publishes(a), id.publishes(b)), trueFirst(!Retained(a), !Retained(b)), cmp.Compare(a.ID, b.ID))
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

// LostTo returns the balancer that served the Service and is now another Service's, or nil. The match is what the Service has.
func (id Identity) LostTo(all []*balancer.Balancer, own Match) *balancer.Balancer {
	serves := func(b *balancer.Balancer) bool { return b.ID == id.LastBalancer || id.ShowsAddressOf(b) }
	if own.Balancer != nil && slices.ContainsFunc(own.All(), serves) {
		return nil
	}
	found := slicex.Filter(all, func(b *balancer.Balancer) bool {
		return b.Labels.Has(LabelClusterID) && !unlabelled(b) && id.wasServedBy(b, own.Balancer != nil) &&
			(!InCluster(b, id.Owner.Cluster) || HandedOver(b) || !HasMember(b, id.Owner.Cluster, id.Owner.Key()))
	})
	if len(found) == 0 {
		return nil
	}
	// Balancers in different networks can have the same private address.
	return slices.MinFunc(found, func(a, b *balancer.Balancer) int {
		return cmp.Or(trueFirst(EverHandedOver(a), EverHandedOver(b)), trueFirst(InCluster(a, id.Owner.Cluster), InCluster(b, id.Owner.Cluster)))
	})
}

// wasServedBy goes by the balancer's ID, because a new owner can change the address, and a private one is not unique:
// other networks have it too, and a network gives it away again. A status without the ID leaves only the address.
func (id Identity) wasServedBy(b *balancer.Balancer, hasOwn bool) bool {
	if id.LastBalancer != 0 || hasOwn {
		return b.ID == id.LastBalancer || b.Public && id.Had(b)
	}
	// The new owner may have made it public or private.
	isOn := func(a netip.Addr) bool { return a == b.IPv4.IP || a == b.PrivateIP }
	return id.Had(b) || EverHandedOver(b) && slices.ContainsFunc(id.Addresses(), isOn)
}

// HandedAway is the problem of a Service whose balancer is now another's. The balancer is nil if it is not known.
func (id Identity) HandedAway(b *balancer.Balancer) error {
	back := ""
	if b != nil && !id.MustNotSee(b) && !id.isInUseByOther(b) {
		back = "take the balancer back (" + id.adoptCommand(b) + "), "
	}
	return notice.Stop(notice.BalancerHandedOver,
		`The Service's balancer was handed over to another Service, so it gets no new one. You can %sdelete the Service, or get a new address with robotlb/allow-address-change: "true".`, back)
}

// strips lists the open ports that the Service would close on a balancer which is labelled for it, and which no
// controller made or has used for it. It lists none if the Service has accepted that.
func (id Identity) strips(b *balancer.Balancer, keeps []int) (ports []int) {
	if ServiceUID(b) != id.Owner.UID || id.AllowsInterruption || id.isKnownToController(b) {
		return nil
	}
	for _, l := range b.Listeners {
		if !l.IsTest() && !slices.Contains(keeps, l.Port) {
			ports = append(ports, l.Port)
		}
	}
	return ports
}

// isKnownToController reports whether robotlb, HCCM or the Rust robotlb has been in charge of a balancer that is labelled for the Service.
func (id Identity) isKnownToController(b *balancer.Balancer) bool {
	served := id.Had(b) || id.PublishesHostname && id.forwardedBy(b)
	switch {
	case b.Labels.Has(LabelClusterID):
		return true
	case unlabelled(b):
		return served || id.HCCM.WasServed || id.Externals.Of(b.ID).Whole || anyHCCMName.MatchString(b.Name)
	default:
		return HasHCCMLabel(b) || slices.Contains(id.generatedNames(), b.Name) || served && slices.Contains(id.rustNames(), b.Name)
	}
}

// HeldHandOver returns a balancer that is labelled for the owner and must be left as it is, with the reason. The owner would keep only the given ports.
func (id Identity) HeldHandOver(all []*balancer.Balancer, keeps []int) (*balancer.Balancer, error) {
	for _, b := range all {
		if ports := id.strips(b, keeps); len(ports) > 0 && (id.Owner.AsHCCM || !unlabelled(b)) {
			return b, notice.Stop(notice.ChangeHeldBack,
				"Balancer %s was handed over to the Service, but nothing shows that a controller made it, and robotlb would close its port %s and replace its targets. "+
					`To serve the Service beside what is there, remove its label %s and use robotlb/guest-of. To take it over all the same, set robotlb/allow-interruption: "true".`,
				b, notice.List(slicex.Map(ports, strconv.Itoa)), id.handOverLabel(b))
		}
	}
	return nil, nil
}

// HandOverLabels returns the labels that give a balancer to the owner.
func (id Identity) HandOverLabels(b *balancer.Balancer) balancer.Labels {
	labels := balancer.Labels{}
	maps.Copy(labels, b.Labels)
	labels[id.handOverLabel(b)] = id.Owner.UID
	return labels
}

func (id Identity) handOverLabel(b *balancer.Balancer) string {
	if id.Owner.AsHCCM && unlabelled(b) {
		// Another tool may have made the balancer, and expects no label but this one.
		return LabelHCCM
	}
	return LabelServiceUID
}

// Other is a listener whose nodePort belongs to another Service than the balancer's.
type Other struct {
	Listener balancer.Listener
	Service  *Service
	// Previous says that the listener was made for that Service, and reaches it already.
	Previous bool
}

// OthersOn lists the listeners of a balancer that was handed over whose nodePorts are not its new owner's.
func (s Survey) OthersOn(b *balancer.Balancer, heir balancer.Key) []Other {
	onNodes := len((&reach{Survey: s}).otherTargets(b, true)) < len(b.Reached())
	var others []Other
	for _, l := range b.Listeners {
		if service := s.find(func(service *Service) bool {
			return service.Key() != heir && slices.Contains(service.NodePorts, l.NodePort)
		}); service != nil {
			others = append(others, Other{l, service, service.Routes[l.Port] == l.NodePort && (onNodes || service.Had(b))})
		}
	}
	return others
}

func (id Identity) isInUseByOther(b *balancer.Balancer) bool {
	return id.InUseByOther != nil && id.InUseByOther(b)
}

// adoptCommand gives the balancer by its ID, because it gets pasted into a shell and a name is untrusted input.
func (id Identity) adoptCommand(b *balancer.Balancer) string {
	return fmt.Sprintf("robotlb adopt %s --balancer %d", cmp.Or(id.Member, id.Owner.Key()), b.ID)
}
