package owner

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"robotlb/internal/balancer"
)

// ReservationTime is how long the port of a member that is gone waits for it to be created again.
const ReservationTime = 5 * time.Minute

// The key of a reservation's label goes on with the port and the end in Unix time, as in robotlb/vanished-443-1800000000.
// It takes the place of the port's label, so a balancer that has as many labels as Hetzner allows can still get it.
const (
	// labelVanishedPrefix has the member's Holder as its value, and labelDeletedPrefix its namespace.
	labelVanishedPrefix = balancer.LabelPrefix + "vanished-"
	labelDeletedPrefix  = balancer.LabelPrefix + "deleted-"
)

// Reservation keeps a closed port for a member that has vanished, or for the namespace of one that was deleted.
type Reservation struct {
	// One of Holder and Namespace is set.
	Holder    Holder
	Namespace string
	Until     time.Time
}

// ReservationEnd returns the Until of a reservation that begins now.
func ReservationEnd(now time.Time) time.Time {
	return time.Unix(now.Add(ReservationTime).Unix(), 0).UTC()
}

// Reservations are by port.
type Reservations map[int]Reservation

// ReservationsIn reads those that have not ended.
func ReservationsIn(l balancer.Labels, now time.Time) Reservations {
	reservations := Reservations{}
	for key, value := range l {
		if !isReservation(key) {
			continue
		}
		r := Reservation{Holder: Holder(value)}
		text, vanished := strings.CutPrefix(key, labelVanishedPrefix)
		if !vanished {
			r, text = Reservation{Namespace: value}, strings.TrimPrefix(key, labelDeletedPrefix)
		}
		portText, endText, _ := strings.Cut(text, "-")
		port, _ := strconv.Atoi(portText)
		end, err := strconv.ParseInt(endText, 10, 64)
		if r.Until = time.Unix(end, 0).UTC(); err == nil && now.Before(r.Until) {
			reservations[port] = r
		}
	}
	return reservations
}

// Excludes reports whether a port is reserved, and not for this Service.
func (rs Reservations) Excludes(service balancer.Key, port int) bool {
	r, reserved := rs[port]
	return reserved && r.Holder != HolderFor(service) && r.Namespace != service.Namespace
}

// WrittenTo returns the labels with just these reservations, less those of ports that have a holder.
func (rs Reservations) WrittenTo(l balancer.Labels) balancer.Labels {
	labels := maps.Clone(l)
	maps.DeleteFunc(labels, func(key, _ string) bool { return isReservation(key) })
	for port, r := range rs {
		prefix, value := labelVanishedPrefix, string(r.Holder)
		if r.Holder == "" {
			prefix, value = labelDeletedPrefix, r.Namespace
		}
		if !labels.Has(portLabel(port)) {
			labels[fmt.Sprintf("%s%d-%d", prefix, port, r.Until.Unix())] = value
		}
	}
	return labels
}

func isReservation(key string) bool {
	return strings.HasPrefix(key, labelVanishedPrefix) || strings.HasPrefix(key, labelDeletedPrefix)
}

// ExcludedUntil returns when the next reservation ends that may keep the Service from a port of a group's balancer, or the zero Time.
func (in Placing) ExcludedUntil(id Identity, group balancer.Group, all []*balancer.Balancer) time.Time {
	var first time.Time
	for _, b := range all {
		if group.IsZero() || GroupOf(b) != group || !InCluster(b, id.Owner.Cluster) {
			continue
		}
		reservations := ReservationsIn(b.Labels, in.Now)
		for port, r := range reservations {
			mayNeed := port == balancer.RedirectPort || slices.Contains(id.Ports, port)
			if mayNeed && reservations.Excludes(id.Owner.Key(), port) && (first.IsZero() || r.Until.Before(first)) {
				first = r.Until
			}
		}
	}
	return first
}

// awaitedOn returns the balancer on which one of the Service's ports is reserved for its name. The Service is on that, as if it had never vanished.
func (in Placing) awaitedOn(id Identity, all []*balancer.Balancer) []currentBalancer {
	for _, b := range all {
		if GroupOf(b).IsZero() || !InCluster(b, id.Owner.Cluster) || HandedOver(b) || Retained(b) {
			continue
		}
		for port, r := range ReservationsIn(b.Labels, in.Now) {
			if r.Holder == HolderFor(id.Owner.Key()) && slices.Contains(id.Ports, port) {
				return []currentBalancer{{group: GroupOf(b), match: Match{Balancer: b}, holdsPort: true}}
			}
		}
	}
	return nil
}
