package owner_test

import (
	"cmp"
	"net/netip"
	"strings"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
)

var (
	here    = owner.Cluster{ID: "here", Name: "prod"}
	web     = owner.Owner{Cluster: here, Namespace: "shop", Name: "web", UID: "uid-web"}
	address = netip.MustParseAddr("192.0.2.1")
)

func another(cluster owner.Cluster, namespace, name string) owner.Owner {
	return owner.Owner{Cluster: cluster, Namespace: namespace, Name: name, UID: "uid-other"}
}

func recordOf(o owner.Owner, labels balancer.Labels) owner.Record {
	return owner.Identity{Owner: o}.Record(nil).With(labels)
}

func claimed(o owner.Owner) balancer.Labels  { return owner.Claimed(recordOf(o, nil)) }
func retained(o owner.Owner) balancer.Labels { return owner.Released(recordOf(o, nil)) }

func handedTo(uid string, labels balancer.Labels) balancer.Labels {
	labels["robotlb/service-uid"] = uid
	return labels
}

func public(id int64, name string, labels balancer.Labels) *balancer.Balancer {
	return &balancer.Balancer{ID: id, Name: name, Labels: labels, Public: true, IPv4: balancer.PublicAddress{IP: address}}
}

var (
	twin      = owner.Cluster{ID: "there", Name: "prod"}
	unrelated = owner.Cluster{ID: "there", Name: "test"}
)

func TestWhoMayClaimWhat(t *testing.T) {
	const nobody owner.Basis = -1
	for name, c := range map[string]struct {
		labels          balancer.Labels
		name, asked     string
		unpublished     bool
		clusterNameless bool
		want            owner.Basis
	}{
		"its own, renamed":                    {labels: claimed(web), name: "renamed", unpublished: true, want: owner.ByUID},
		"labelled by the Rust robotlb":        {labels: handedTo(web.UID, balancer.Labels{}), want: owner.ByUID},
		"handed over from another cluster":    {labels: handedTo(web.UID, claimed(another(unrelated, "a", "b"))), want: owner.ByUID},
		"a predecessor's":                     {labels: claimed(another(here, "shop", "web")), unpublished: true, want: owner.ByServiceName},
		"retained here":                       {labels: retained(another(here, "shop", "web")), want: owner.ByServiceName},
		"retained by a cluster of equal name": {labels: retained(another(twin, "shop", "web")), want: owner.ByClusterName},
		"unlabelled, bare name":               {name: "web", want: owner.ByRustName},
		"unlabelled, with namespace":          {name: "web.shop", want: owner.ByRustName},
		"unlabelled, with cluster":            {name: "prod.web.shop", want: owner.ByRustName},
		"unlabelled, annotated name":          {name: "custom name", asked: "custom name", labels: balancer.Labels{"team": "x"}, want: owner.ByRustName},

		"in use by a cluster of equal name":       {labels: claimed(another(twin, "shop", "web")), want: nobody},
		"retained by a cluster of another name":   {labels: retained(another(unrelated, "shop", "web")), want: nobody},
		"retained by a cluster, neither has name": {labels: retained(another(owner.Cluster{ID: "there"}, "shop", "web")), clusterNameless: true, want: nobody},
		"retained there for another Service":      {labels: retained(another(twin, "shop", "api")), want: nobody},
		"same name in another namespace":          {labels: claimed(another(here, "blog", "web")), want: nobody},
		"a neighbour's, asked for by name":        {labels: claimed(another(here, "shop", "api")), name: "edge", asked: "edge", want: nobody},
		"handed away":                             {labels: handedTo("uid-other", claimed(web)), want: nobody},
		"retained, then handed away":              {labels: handedTo("uid-other", retained(web)), want: nobody},
		"the Rust robotlb's, of another UID":      {labels: handedTo("uid-other", balancer.Labels{}), want: nobody},
		"unlabelled, address not in the status":   {name: "web.shop", unpublished: true, want: nobody},
		"unlabelled, only asked for by name":      {name: "api-server", asked: "api-server", unpublished: true, want: nobody},
		"unlabelled, under another name":          {name: "terraform", want: nobody},
	} {
		t.Run(name, func(t *testing.T) {
			id := owner.Identity{Owner: web, RequestedName: c.asked}
			if !c.unpublished {
				id.Published = []netip.Addr{address}
			}
			if c.clusterNameless {
				id.Owner.Cluster.Name = ""
			}
			claim, found := id.Find([]*balancer.Balancer{public(1, cmp.Or(c.name, "prod.web.shop"), c.labels)})
			if found != (c.want != nobody) || found && claim.Basis != c.want {
				t.Errorf("found %t on basis %d, want basis %d", found, claim.Basis, c.want)
			}
		})
	}
}

func TestAmongSeveralTheStrongestClaimAndThePublishedAddressWin(t *testing.T) {
	all := []*balancer.Balancer{
		public(1, "weaker", retained(web)),
		{ID: 3, Labels: claimed(web)}, public(4, "published", claimed(web)), {ID: 2, Labels: claimed(web)},
	}
	for want, published := range map[int64][]netip.Addr{4: {address}, 2: nil} {
		if claim, _ := (owner.Identity{Owner: web, Published: published}).Find(all); claim.Balancer.ID != want || len(claim.Duplicates) != 2 {
			t.Errorf("published %v: got %s and %d duplicates, want ID %d and 2", published, claim.Balancer, len(claim.Duplicates), want)
		}
	}
}

func TestDefaultNamesAreTheRustRobotlbs(t *testing.T) {
	a := func(n int) string { return strings.Repeat("a", n) }
	for want, o := range map[string]owner.Owner{
		"web.shop":      another(owner.Cluster{ID: "here"}, "shop", "web"),
		"prod.web.shop": web,
		a(63) + "." + a(47) + "-1c9bd28d10938166": another(owner.Cluster{Name: a(63)}, a(63), a(63)),
		a(63) + "." + a(62) + ".a":                another(owner.Cluster{Name: a(63)}, "a", a(62)),
	} {
		if got := owner.DefaultName(o); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestATakenNameBlocksOrGetsASuffix(t *testing.T) {
	const handOver = "robotlb adopt shop/web --balancer 7"
	for name, c := range map[string]struct {
		holder            *balancer.Balancer
		asked             string
		published, blocks bool
	}{
		"another cluster's":               {holder: public(7, "prod.web.shop", claimed(another(unrelated, "shop", "web")))},
		"a neighbour chose it":            {holder: public(7, "prod.web.shop", claimed(another(here, "blog", "api")))},
		"asked for, and a neighbour's":    {holder: public(7, "$(reboot)", claimed(another(here, "shop", "api"))), asked: "$(reboot)", blocks: true},
		"unlabelled":                      {holder: public(7, "prod.web.shop", nil), blocks: true},
		"the Rust robotlb's":              {holder: public(7, "prod.web.shop", handedTo("uid-other", balancer.Labels{})), blocks: true},
		"in use by a cluster of our name": {holder: public(7, "prod.web.shop", claimed(another(twin, "shop", "web"))), blocks: true},
		"unlabelled, with our address":    {holder: public(7, "terraform", nil), published: true, blocks: true},
	} {
		t.Run(name, func(t *testing.T) {
			id := owner.Identity{Owner: web, RequestedName: c.asked}
			if c.published {
				id.Published = []netip.Addr{address}
			}
			got, warnings, err := id.NewName([]*balancer.Balancer{c.holder})
			want := notice.NameTaken
			if c.blocks {
				want = notice.BalancerConflict
			}
			if err != nil {
				warnings = append(warnings, notice.From(err))
			}
			if len(warnings) != 1 || warnings[0].Reason != want || !strings.Contains(warnings[0].Message, handOver) {
				t.Fatalf("got %v, want %s with the command", warnings, want)
			}
			if again, _, _ := id.NewName([]*balancer.Balancer{c.holder}); !c.blocks && (got != again || !strings.HasPrefix(got, "prod.web.shop-")) {
				t.Errorf("named %q and then %q, want the default with one suffix", got, again)
			}
		})
	}
}

func TestWhoOwnsACertificate(t *testing.T) {
	all := []*balancer.Balancer{{ID: 1}, {ID: 2}}
	record := func(o owner.Owner, id int64) owner.Record {
		return owner.Record{Owner: o, Match: owner.Match{Balancer: &balancer.Balancer{ID: id}}}
	}
	orderedFor := func(o owner.Owner, id int64) balancer.Labels { return owner.CertificateLabels(record(o, id)) }
	for name, c := range map[string]struct {
		labels balancer.Labels
		want   bool
	}{
		"ordered for its balancer":               {orderedFor(web, 1), true},
		"came with a balancer handed over":       {orderedFor(another(unrelated, "a", "b"), 1), true},
		"of its earlier balancer, which is gone": {orderedFor(web, 3), true},
		"of a balancer that was handed away":     {orderedFor(web, 2), false},
		"of another cluster":                     {orderedFor(another(twin, "shop", "web"), 3), false},
		"of a neighbour":                         {orderedFor(another(here, "shop", "api"), 3), false},
		"uploaded":                               {nil, false},
	} {
		project := balancer.Project{Balancers: all, Certificates: []balancer.Certificate{{Labels: c.labels}}}
		if got := len(owner.Certificates(record(web, 1), project)) > 0; got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

// Each network gives out the same private addresses.
func TestABalancerThatWasGivenAwayIsKnownAmongOthersWithItsAddress(t *testing.T) {
	private := netip.MustParseAddr("10.0.0.2")
	neighbours := &balancer.Balancer{ID: 1, Network: 1, PrivateIP: private, Labels: claimed(another(here, "blog", "web"))}
	given := &balancer.Balancer{ID: 2, Network: 2, PrivateIP: private, Labels: handedTo("uid-other", claimed(web))}
	id := owner.Identity{Owner: web, Published: []netip.Addr{private}}

	for _, all := range [][]*balancer.Balancer{{neighbours, given}, {given, neighbours}} {
		if lost := id.LostTo(all, owner.Match{}); lost != given {
			t.Errorf("of %v, the Service is said to have lost %v, want %v", all, lost, given)
		}
	}
}

func TestAServiceWhoseBalancerHasLeftItsPrivateAddressHasLostNone(t *testing.T) {
	private := netip.MustParseAddr("10.0.0.2")
	turnedPublic := public(1, "web.shop", claimed(web))
	turnedPublic.Network, turnedPublic.PrivateIP = 1, private
	moved := &balancer.Balancer{ID: 1, Network: 2, PrivateIP: private.Next(), Labels: claimed(web)}
	neighbours := &balancer.Balancer{ID: 2, Network: 2, PrivateIP: private, Labels: claimed(another(here, "blog", "web"))}

	for _, own := range []*balancer.Balancer{turnedPublic, moved} {
		for _, id := range []owner.Identity{{Owner: web, Published: []netip.Addr{private}}, {Owner: web, LastAddress: private}} {
			if lost := id.LostTo([]*balancer.Balancer{own, neighbours}, owner.Match{Balancer: own}); lost != nil {
				t.Errorf("a Service that is now at %s, and showed %v or %v, is said to have lost %v", own.Address(), id.Published, id.LastAddress, lost)
			}
		}
	}
}

func TestALostBalancerIsKnownByItsIDAndNotByAPrivateAddress(t *testing.T) {
	private := netip.MustParseAddr("10.0.0.2")
	sameAddress := &balancer.Balancer{ID: 2, Network: 2, PrivateIP: private, Labels: handedTo("uid-other", claimed(web))}
	turnedPublic := public(3, "old", handedTo("uid-third", claimed(web)))
	own := public(1, "web.shop", claimed(web))

	for name, c := range map[string]struct {
		last      int64
		own, want *balancer.Balancer
	}{
		"its heir has changed the address":           {last: 3, want: turnedPublic},
		"it was deleted":                             {last: 4},
		"the Service's own one has left the network": {last: 1, own: own},
		"the status has no ID":                       {want: sameAddress},
	} {
		id := owner.Identity{Owner: web, Published: []netip.Addr{private}, LastBalancer: c.last}
		all := []*balancer.Balancer{sameAddress, turnedPublic}
		if c.own != nil {
			all = append(all, c.own)
		}
		if lost := id.LostTo(all, owner.Match{Balancer: c.own}); lost != c.want {
			t.Errorf("%s: the Service is said to have lost %v, want %v", name, lost, c.want)
		}
	}
}

// A Service gets a second balancer under its name when it leaves a group as the only member.
func TestARestoredServicePrefersTheBalancerInUseToARetainedOne(t *testing.T) {
	id := webIdentity()
	kept, inUse := public(1, "kept", retained(id.Owner)), public(2, "in use", claimed(id.Owner))
	id.Owner.UID = "restored"
	if match, _ := id.Find([]*balancer.Balancer{kept, inUse}); match.Balancer != inUse {
		t.Errorf("got %v", match.Balancer)
	}
}
