package owner

import (
	"net/netip"
	"slices"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/slicex"
)

// LingerTime is how long the old address works after a move, so that DNS caches can expire.
const LingerTime = time.Hour

// Former is a balancer that the Service has moved away from, with consent.
type Former struct {
	ID      int64
	Address netip.Addr
	// Until is when the Service's ports close there.
	Until time.Time
}

// formerOf returns the zero value unless the Service has moved away from the balancer, and not back.
func (in Placing) formerOf(t currentBalancer) Former {
	if t.published || HandedOver(t.match.Balancer) {
		return Former{}
	}
	former, _ := slicex.Find(in.Formers, func(f Former) bool { return f.ID == t.match.Balancer.ID })
	return former
}

func (in Placing) isFormer(t currentBalancer) bool { return in.formerOf(t).ID != 0 }

// FormersLeft returns those of the Formers that still carry the Service's name.
func (in Placing) FormersLeft(id Identity, all []*balancer.Balancer) []Former {
	if len(in.Formers) == 0 {
		return nil
	}
	return slicex.Map(slicex.Filter(in.current(id, all), in.isFormer), in.formerOf)
}

// withFormers adds the former balancers to the placement among the others, which are in has. There is room for only one second
// balancer: one that must close comes first, and then a new move. The other former ones stay as they are meanwhile.
func (in Placing) withFormers(p Placement, id Identity, has, formers []currentBalancer) Placement {
	formers = slicex.Without(formers, func(t currentBalancer) bool { return t.group == p.On })
	if converts := len(has) > 0 && has[0].group != p.On && p.Move == NoMove; converts || len(formers) == 0 {
		return p
	}
	if due, found := slicex.Find(formers, func(t currentBalancer) bool { return !in.lingersOn(t, id, has) }); found {
		leaving := in.leave(due)
		leaving.On, leaving.MoveBlocked = p.On, p.MoveBlocked
		return leaving
	}
	if p.Move == NoMove {
		p.Other, p.Move = formers[0].group, Lingering
	}
	return p
}

// lingersOn reports whether a former balancer still has time left and a port to serve, and is not too open.
func (in Placing) lingersOn(former currentBalancer, id Identity, has []currentBalancer) bool {
	return in.Now.Before(in.formerOf(former).Until) && !in.isTooOpen(former, has) &&
		slices.ContainsFunc(former.partOf(id).Listeners, func(l balancer.Listener) bool { return slices.Contains(id.Ports, l.Port) })
}

// isTooOpen reports whether a balancer that follows none of the Service's settings may let in somebody whom the Service keeps out.
func (in Placing) isTooOpen(other currentBalancer, has []currentBalancer) bool {
	turnedPrivate := in.ShunsPublic || len(has) > 0 && !has[0].match.Balancer.Public
	return in.RestrictsSources || other.match.Balancer.Public && turnedPrivate
}
