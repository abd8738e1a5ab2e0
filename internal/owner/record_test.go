package owner_test

import (
	"net/netip"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/owner"
)

func TestWhatARecordAllows(t *testing.T) {
	type rights struct {
		use                            owner.Use
		mayLabel, mayDelete, mayChange bool
	}
	asHCCM := web
	asHCCM.AsHCCM = true
	for name, c := range map[string]struct {
		owner     owner.Owner
		labels    balancer.Labels
		published bool
		want      rights
	}{
		"its own":                           {web, claimed(web), false, rights{owner.Live, true, true, true}},
		"a namesake's":                      {web, claimed(another(here, "shop", "web")), false, rights{owner.InService, true, false, false}},
		"a namesake's, with its address":    {web, claimed(another(here, "shop", "web")), true, rights{owner.Live, true, false, false}},
		"retained":                          {web, retained(web), true, rights{owner.Unused, true, false, false}},
		"handed over":                       {web, handedTo(web.UID, claimed(another(here, "a", "b"))), false, rights{owner.Unused, true, true, true}},
		"the Rust robotlb's":                {web, nil, true, rights{owner.Live, true, true, false}},
		"HCCM's":                            {asHCCM, balancer.Labels{owner.LabelHCCM: web.UID}, false, rights{owner.Live, true, true, false}},
		"another tool's, which HCCM served": {asHCCM, balancer.Labels{owner.LabelHCCM: web.UID, "terraform": "yes"}, false, rights{owner.Live, false, false, true}},
	} {
		id := owner.Identity{Owner: c.owner}
		if c.published {
			id.Published = []netip.Addr{address}
		}
		r := id.Record([]*balancer.Balancer{public(1, "web.shop", c.labels)})
		if got := (rights{r.Use, r.MayLabel, r.MayDelete, r.MayChange()}); r.Balancer == nil || got != c.want {
			t.Errorf("%s: got %+v for %v, want %+v", name, got, r.Balancer, c.want)
		}
	}
}

func TestNumberInNamespace(t *testing.T) {
	all := []*balancer.Balancer{
		public(1, "a", retained(another(here, "shop", "a"))),
		public(2, "b", claimed(another(here, "team", "b"))),
		public(3, "c", balancer.Labels{owner.LabelHCCM: "uid-hccm"}),
		public(4, "d", claimed(another(unrelated, "shop", "d"))),
	}
	neighbours := []owner.Neighbour{{UID: "uid-hccm", Creating: true}, {UID: "uid-new", Creating: true}, {UID: "uid-new", Creating: true}, {UID: "uid-idle"}, {UID: web.UID, Creating: true}}
	if got := web.NumberInNamespace(all[2], neighbours, all); got != 2 {
		t.Errorf("the second that counts has number %d", got)
	}
	if got := web.NumberInNamespace(nil, neighbours, all); got != 4 {
		t.Errorf("after two that exist and one on its way, the next has number %d", got)
	}
}
