package owner_test

import (
	"maps"
	"net/netip"
	"testing"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/owner"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func webIdentity() owner.Identity {
	return owner.Identity{Owner: owner.Owner{Cluster: home, Namespace: webKey.Namespace, Name: webKey.Name, UID: "uid"}}
}

func TestFormerBalancerLingersUntilItMustClose(t *testing.T) {
	type world struct {
		owner.Placing
		Ports       []int
		own, shared *balancer.Balancer
	}
	for name, c := range map[string]struct {
		change func(*world)
		want   owner.Move
		retain bool
	}{
		"within the hour":           {func(*world) {}, owner.Lingering, false},
		"at its end":                {func(w *world) { w.Now = w.Formers[0].Until }, owner.Leaving, false},
		"with source ranges":        {func(w *world) { w.RestrictsSources = true }, owner.Leaving, false},
		"asking to be private":      {func(w *world) { w.ShunsPublic = true }, owner.Leaving, false},
		"private there too":         {func(w *world) { w.ShunsPublic, w.own.Public = true, false }, owner.Lingering, false},
		"on a private balancer":     {func(w *world) { w.shared.Public = false }, owner.Leaving, false},
		"with other ports":          {func(w *world) { w.Ports = []int{80} }, owner.Leaving, false},
		"with an unreadable group":  {func(w *world) { w.Group, w.Unreadable = balancer.Group{}, true }, owner.Lingering, false},
		"asking for it again":       {func(w *world) { w.Group = balancer.Group{} }, owner.JoiningBlocked, false},
		"never having moved for it": {func(w *world) { w.Formers[0].ID = 9 }, owner.Leaving, true},
	} {
		id := webIdentity()
		w := world{shared: sharedBalancer(), own: &balancer.Balancer{ID: 1, Public: true, Labels: claimed(id.Owner), Listeners: []balancer.Listener{{Port: 443}}}}
		w.shared.ID, w.shared.Public, w.shared.PrivateIP, w.shared.IPv4.IP = 2, true, netip.MustParseAddr("10.0.0.2"), netip.MustParseAddr("192.0.2.2")
		w.Group, w.Ports, w.Now, w.Formers = edgeGroup, []int{443}, noon, []owner.Former{{ID: 1, Until: noon.Add(time.Second)}}
		c.change(&w)
		id.Ports, id.Published = w.Ports, []netip.Addr{w.shared.Address()}
		if got := w.Place(id, []*balancer.Balancer{w.own, w.shared}); got.On != edgeGroup || !got.Other.IsZero() || got.Move != c.want || got.Retain != c.retain {
			t.Errorf("%s: %+v, want move %v and retain %v", name, got, c.want, c.retain)
		}
	}
}

func TestNamesakeOfAMemberStaysOnlyForItsPort(t *testing.T) {
	reserved := sharedBalancer()
	delete(reserved.Labels, "robotlb/port-443")
	reserved.Labels["robotlb/vanished-443-1893499201"] = "shop.web"
	for name, c := range map[string]struct {
		b     *balancer.Balancer
		port  int
		now   time.Time
		stays bool
	}{
		"it holds the port":        {sharedBalancer(), 443, noon, true},
		"it asks for another":      {sharedBalancer(), 25, noon, false},
		"the port is reserved":     {reserved, 443, noon, true},
		"another port is reserved": {reserved, 25, noon, false},
		"the reservation is over":  {reserved, 443, noon.Add(time.Second), false},
	} {
		id := webIdentity()
		id.Ports = []int{c.port}
		got := owner.Placing{Now: c.now}.Place(id, []*balancer.Balancer{c.b})
		if (got.On == edgeGroup) != c.stays || got.MoveBlocked != c.stays {
			t.Errorf("%s: %+v, want it to stay: %v", name, got, c.stays)
		}
	}
}

func TestReservationsInLabels(t *testing.T) {
	current := balancer.Labels{"robotlb/vanished-443-1893499500": "shop.web", "robotlb/deleted-80-1893499500": "shop"}
	labels := balancer.Labels{"robotlb/deleted-22-1893499200": "shop", "robotlb/vanished-25-soon": "shop.web"}
	maps.Copy(labels, current)
	reservations := owner.ReservationsIn(labels, noon)
	if got := reservations.WrittenTo(labels); !maps.Equal(got, current) {
		t.Errorf("written back: %v, want %v", got, current)
	}
	if got := reservations.WrittenTo(balancer.Labels{"robotlb/port-443": "shop.web", "robotlb/port-80": "shop.api"}); len(got) != 2 {
		t.Errorf("ports that have a holder are still reserved: %v", got)
	}
	for service, want := range map[balancer.Key][2]bool{webKey: {false, false}, {Namespace: "shop", Name: "api"}: {true, false}, {Namespace: "blog", Name: "web"}: {true, true}} {
		if got := [2]bool{reservations.Excludes(service, 443), reservations.Excludes(service, 80)}; got != want || reservations.Excludes(service, 22) {
			t.Errorf("%s is kept from the vanished and the deleted member's port: %v, want %v", service, got, want)
		}
	}
}

// A late write of labels can take a neighbour's label away while its port is open.
func TestSharedBalancerIsConvertedOnlyOnceEachListenerHasAHolder(t *testing.T) {
	for _, asked := range []balancer.Group{{}, {Name: "core"}} {
		b := &balancer.Balancer{Listeners: []balancer.Listener{{Port: 443}, {Port: 80}}}
		b.Labels = owner.Membership{Ports: map[int]owner.Holder{443: owner.HolderFor(webKey)}}.WrittenTo(claimed(owner.OfGroup(edgeGroup, home)))
		var in owner.Placing
		in.Group, in.AllowAddressChange = asked, true
		if got := in.Place(webIdentity(), []*balancer.Balancer{b}); got != (owner.Placement{On: edgeGroup}) {
			t.Errorf("asking for %v beside a listener without a label: %+v, want it to stay", asked, got)
		}
		b.Listeners = b.Listeners[:1]
		if got := in.Place(webIdentity(), []*balancer.Balancer{b}); got != (owner.Placement{On: asked}) {
			t.Errorf("asking for %v alone: %+v, want it to take the balancer along", asked, got)
		}
	}
}

func TestAMoveThatCannotGoOnLeavesNoPortsOpenInAThirdPlace(t *testing.T) {
	core := balancer.Group{Name: "core"}
	for name, c := range map[string]struct {
		change func(*owner.Placing)
		want   owner.Move
	}{
		"sent to another group":            {func(in *owner.Placing) { in.Group = core }, owner.Leaving},
		"sent to one that it may not join": {func(in *owner.Placing) { in.Group, in.Refused = core, true }, owner.Leaving},
		"with a typo":                      {func(in *owner.Placing) { in.Unreadable = true }, owner.NoMove},
		"with a typo, and private":         {func(in *owner.Placing) { in.Unreadable, in.ShunsPublic = true, true }, owner.Leaving},
		"with a typo, and source ranges":   {func(in *owner.Placing) { in.Unreadable, in.RestrictsSources = true, true }, owner.Leaving},
	} {
		for _, from := range []balancer.Group{{}, edgeGroup} {
			id, shared := webIdentity(), sharedBalancer()
			own := &balancer.Balancer{ID: 1, Public: true, Labels: claimed(id.Owner), Listeners: []balancer.Listener{{Port: 443}}}
			shared.ID, shared.Public, shared.IPv4.IP, own.IPv4.IP = 2, true, netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("192.0.2.1")
			id.Ports, id.Published = []int{443}, []netip.Addr{map[balancer.Group]*balancer.Balancer{{}: own, edgeGroup: shared}[from].Address()}
			var in owner.Placing
			c.change(&in)
			got := in.Place(id, []*balancer.Balancer{own, shared})
			if got.On != from || got.Move != c.want || got.Move == owner.Leaving && (got.Other == from || got.Other == core || got.Retain != got.Other.IsZero()) {
				t.Errorf("from %v and %s: %+v, want the move %v", from, name, got, c.want)
			}
		}
	}
}
