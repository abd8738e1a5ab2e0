package balancer_test

import (
	"cmp"
	"net/netip"
	"strings"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

var (
	here    = balancer.Cluster{ID: "here", Name: "prod"}
	web     = balancer.Owner{Cluster: here, Namespace: "shop", Name: "web", UID: "uid-web"}
	address = netip.MustParseAddr("192.0.2.1")
)

func owner(cluster balancer.Cluster, namespace, name string) balancer.Owner {
	return balancer.Owner{Cluster: cluster, Namespace: namespace, Name: name, UID: "uid-other"}
}

func claimed(o balancer.Owner) balancer.Labels  { return balancer.Labels{}.Claimed(o) }
func retained(o balancer.Owner) balancer.Labels { return claimed(o).Retained(o) }

func handedTo(uid string, labels balancer.Labels) balancer.Labels {
	labels["robotlb/service-uid"] = uid
	return labels
}

func public(id int64, name string, labels balancer.Labels) *balancer.Balancer {
	return &balancer.Balancer{ID: id, Name: name, Labels: labels, Public: true, IPv4: balancer.PublicAddress{IP: address}}
}

var (
	twin      = balancer.Cluster{ID: "there", Name: "prod"}
	unrelated = balancer.Cluster{ID: "there", Name: "test"}
)

func TestWhoMayClaimWhat(t *testing.T) {
	const nobody balancer.Basis = -1
	for name, c := range map[string]struct {
		labels          balancer.Labels
		name, asked     string
		unpublished     bool
		clusterNameless bool
		want            balancer.Basis
	}{
		"its own, renamed":                    {labels: claimed(web), name: "renamed", unpublished: true, want: balancer.ByUID},
		"labelled by the Rust robotlb":        {labels: handedTo(web.UID, balancer.Labels{}), want: balancer.ByUID},
		"handed over from another cluster":    {labels: handedTo(web.UID, claimed(owner(unrelated, "a", "b"))), want: balancer.ByUID},
		"a predecessor's":                     {labels: claimed(owner(here, "shop", "web")), unpublished: true, want: balancer.ByServiceName},
		"retained here":                       {labels: retained(owner(here, "shop", "web")), want: balancer.ByServiceName},
		"retained by a cluster of equal name": {labels: retained(owner(twin, "shop", "web")), want: balancer.ByClusterName},
		"unlabelled, bare name":               {name: "web", want: balancer.ByRustName},
		"unlabelled, with namespace":          {name: "web.shop", want: balancer.ByRustName},
		"unlabelled, with cluster":            {name: "prod.web.shop", want: balancer.ByRustName},
		"unlabelled, annotated name":          {name: "custom name", asked: "custom name", labels: balancer.Labels{"team": "x"}, want: balancer.ByRustName},

		"in use by a cluster of equal name":       {labels: claimed(owner(twin, "shop", "web")), want: nobody},
		"retained by a cluster of another name":   {labels: retained(owner(unrelated, "shop", "web")), want: nobody},
		"retained by a cluster, neither has name": {labels: retained(owner(balancer.Cluster{ID: "there"}, "shop", "web")), clusterNameless: true, want: nobody},
		"retained there for another Service":      {labels: retained(owner(twin, "shop", "api")), want: nobody},
		"same name in another namespace":          {labels: claimed(owner(here, "blog", "web")), want: nobody},
		"a neighbour's, asked for by name":        {labels: claimed(owner(here, "shop", "api")), name: "edge", asked: "edge", want: nobody},
		"handed away":                             {labels: handedTo("uid-other", claimed(web)), want: nobody},
		"retained, then handed away":              {labels: handedTo("uid-other", retained(web)), want: nobody},
		"the Rust robotlb's, of another UID":      {labels: handedTo("uid-other", balancer.Labels{}), want: nobody},
		"unlabelled, address not in the status":   {name: "web.shop", unpublished: true, want: nobody},
		"unlabelled, only asked for by name":      {name: "api-server", asked: "api-server", unpublished: true, want: nobody},
		"unlabelled, under another name":          {name: "terraform", want: nobody},
	} {
		t.Run(name, func(t *testing.T) {
			id := balancer.Identity{Owner: web, RequestedName: c.asked}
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
		if claim, _ := (balancer.Identity{Owner: web, Published: published}).Find(all); claim.Balancer.ID != want || len(claim.Duplicates) != 2 {
			t.Errorf("published %v: got %s and %d duplicates, want ID %d and 2", published, claim.Balancer, len(claim.Duplicates), want)
		}
	}
}

func TestDefaultNamesAreTheRustRobotlbs(t *testing.T) {
	a := func(n int) string { return strings.Repeat("a", n) }
	for want, o := range map[string]balancer.Owner{
		"web.shop":      owner(balancer.Cluster{ID: "here"}, "shop", "web"),
		"prod.web.shop": web,
		a(63) + "." + a(47) + "-1c9bd28d10938166": owner(balancer.Cluster{Name: a(63)}, a(63), a(63)),
		a(63) + "." + a(62) + ".a":                owner(balancer.Cluster{Name: a(63)}, "a", a(62)),
	} {
		if got := balancer.DefaultName(o); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestATakenNameBlocksOrGetsASuffix(t *testing.T) {
	const handOver = "hcloud load-balancer add-label --overwrite 7 robotlb/service-uid=uid-web"
	for name, c := range map[string]struct {
		holder            *balancer.Balancer
		asked             string
		published, blocks bool
	}{
		"another cluster's":               {holder: public(7, "prod.web.shop", claimed(owner(unrelated, "shop", "web")))},
		"a neighbour chose it":            {holder: public(7, "prod.web.shop", claimed(owner(here, "blog", "api")))},
		"asked for, and a neighbour's":    {holder: public(7, "$(reboot)", claimed(owner(here, "shop", "api"))), asked: "$(reboot)", blocks: true},
		"unlabelled":                      {holder: public(7, "prod.web.shop", nil), blocks: true},
		"the Rust robotlb's":              {holder: public(7, "prod.web.shop", handedTo("uid-other", balancer.Labels{})), blocks: true},
		"in use by a cluster of our name": {holder: public(7, "prod.web.shop", claimed(owner(twin, "shop", "web"))), blocks: true},
		"unlabelled, with our address":    {holder: public(7, "terraform", nil), published: true, blocks: true},
	} {
		t.Run(name, func(t *testing.T) {
			id := balancer.Identity{Owner: web, RequestedName: c.asked}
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
	for name, c := range map[string]struct {
		labels balancer.Labels
		want   bool
	}{
		"ordered for its balancer":               {balancer.CertificateLabels(web, 1), true},
		"came with a balancer handed over":       {balancer.CertificateLabels(owner(unrelated, "a", "b"), 1), true},
		"of its earlier balancer, which is gone": {balancer.CertificateLabels(web, 3), true},
		"of a balancer that was handed away":     {balancer.CertificateLabels(web, 2), false},
		"of another cluster":                     {balancer.CertificateLabels(owner(twin, "shop", "web"), 3), false},
		"of a neighbour":                         {balancer.CertificateLabels(owner(here, "shop", "api"), 3), false},
		"uploaded":                               {nil, false},
	} {
		if got := web.OwnsCertificate(balancer.Certificate{Labels: c.labels}, 1, all); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
