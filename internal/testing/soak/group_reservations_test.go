package soak

import (
	"maps"
	"strconv"
	"strings"
	"time"

	"robotlb/internal/testing/hetznersim"
)

const (
	reservationTime = 5 * time.Minute

	reservesPort situation = "reserves the port of a member that is gone"
)

type portOf struct {
	balancer int64
	port     int
}

// reservation keeps a port for a member's name, or with deleted for its namespace.
type reservation struct {
	member  key
	deleted bool
	until   time.Time
}

func labelledPorts(b hetznersim.Balancer) map[int]key {
	ports := map[int]key{}
	for label := range b.Labels {
		if port, err := strconv.Atoi(strings.TrimPrefix(label, "robotlb/port-")); err == nil {
			ports[port] = portHolder(b, port)
		}
	}
	return ports
}

// dueReservations returns, by port, what a change of labels must reserve if it takes the port from its holder. Only
// a member that has vanished loses its port in another's reconcile.
func (g *groupWorld) dueReservations(b hetznersim.Balancer) map[int]reservation {
	due, k := map[int]reservation{}, g.operator.current.key
	deleted := !g.seenAs(k, func(s serviceModel) bool { return s.DeletionTimestamp == nil })
	for port, holder := range labelledPorts(b) {
		if holder != k || deleted {
			due[port] = reservation{holder, holder == k, g.clock.Now().Add(reservationTime - maxReadAge)}
		}
	}
	return due
}

// checkReservations requires that no port goes to a Service that it is reserved against.
func (g *groupWorld) checkReservations(before, after hetznersim.Balancer, j *justification) {
	was, is := labelledPorts(before), labelledPorts(after)
	if j == nil || before.ID == 0 || placeOf(before) != placeOf(after) {
		maps.DeleteFunc(g.reservations, func(p portOf, _ reservation) bool { return p.balancer == after.ID })
		return
	}
	for port, r := range j.reserves {
		if was[port] == r.member && is[port] != r.member {
			g.reservations[portOf{after.ID, port}] = r
			g.note(reservesPort, true)
		}
	}
	for port, holder := range is {
		r := g.reservations[portOf{after.ID, port}]
		if g.clock.Now().Before(r.until) && holder != r.member && (!r.deleted || holder.Namespace != r.member.Namespace) {
			g.failf("%s got port %d of balancer %d, which is reserved for %s", holder, port, after.ID, r.member)
		}
		delete(g.reservations, portOf{after.ID, port})
	}
}
