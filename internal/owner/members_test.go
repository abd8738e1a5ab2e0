package owner_test

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"robotlb/internal/balancer"
	"robotlb/internal/owner"
)

var (
	home      = owner.Cluster{ID: "home"}
	edgeGroup = balancer.Group{Namespace: "shop", Name: "edge"}
	webKey    = balancer.Key{Namespace: "shop", Name: "web"}
)

// sharedBalancer has the port 443 of webKey, the port 25 of another member, and a listener without a label.
func sharedBalancer() *balancer.Balancer {
	labels := owner.Membership{
		Ports: map[int]owner.Holder{443: owner.HolderFor(webKey), 25: "shop.mail"}, SettingsFrom: "shop.first", RetainFor: "shop.gone", Inherited: true, PublicTargets: true,
	}.WrittenTo(claimed(owner.OfGroup(edgeGroup, home)))
	return &balancer.Balancer{Labels: labels, Listeners: []balancer.Listener{{Port: 25}, {Port: 443}, {Port: 8080}}}
}

func TestGroupsAndMembersHaveDistinctLabelValues(t *testing.T) {
	long := strings.Repeat("a", 63)
	values := []string{owner.OfGroup(edgeGroup, owner.Cluster{ID: "away"}).UID}
	for _, group := range []balancer.Group{edgeGroup, {Name: "edge"}, {Namespace: "edge", Name: "shop"}, {Name: "shop.edge"}, {Namespace: long, Name: long}} {
		values = append(values, owner.OfGroup(group, home).UID)
	}
	for _, key := range [][2]string{{"a-b", "c"}, {"a", "b-c"}, {long[:31], long[:31]}, {long[:31], long[:32]}, {long, long}, {long, long[1:] + "b"}} {
		values = append(values, string(owner.HolderFor(balancer.Key{Namespace: key[0], Name: key[1]})))
	}
	for i, value := range values {
		if problems := content.IsLabelValue(value); len(problems) > 0 || slices.Index(values, value) != i {
			t.Errorf("%q is repeated, or does not fit a label: %v", value, problems)
		}
	}
}

func TestWhoIsAMember(t *testing.T) {
	keep := func(balancer.Labels) {}
	for name, c := range map[string]struct {
		service string
		change  func(balancer.Labels)
		want    bool
	}{
		"holds a port":         {"web", keep, true},
		"gives the settings":   {"first", keep, true},
		"only asked to retain": {"gone", keep, false},
		"is not named":         {"other", keep, false},
		"in another cluster":   {"web", func(l balancer.Labels) { l[owner.LabelClusterID] = "away" }, false},
		"after a hand-over":    {"web", func(l balancer.Labels) { l[owner.LabelServiceUID] = "another" }, false},
		"no longer shared":     {"web", func(l balancer.Labels) { delete(l, owner.LabelShared) }, false},
		"by a label that is no port": {"other", func(l balancer.Labels) {
			l["robotlb/port-x"] = "shop.other"
		}, false},
	} {
		b := sharedBalancer()
		c.change(b.Labels)
		if got := owner.HasMember(b, home, balancer.Key{Namespace: "shop", Name: c.service}); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAMembersPartHasOnlyItsListeners(t *testing.T) {
	b := sharedBalancer()
	if part := owner.PartOf(b, webKey); len(part.Listeners) != 1 || part.Listeners[0].Port != 443 || b.Listeners[0].Port != 25 {
		t.Errorf("got %v of %v", part.Listeners, b.Listeners)
	}
	delete(b.Labels, owner.LabelShared)
	if part := owner.PartOf(b, webKey); len(part.Listeners) != 3 {
		t.Errorf("of a balancer that is not shared: got %v", part.Listeners)
	}
}

func TestMembersAreForgottenOnceTheGroupLetsGo(t *testing.T) {
	labels, group := sharedBalancer().Labels, owner.OfGroup(edgeGroup, home)
	if got := owner.Claimed(recordOf(group, labels)); !maps.Equal(got, labels) {
		t.Errorf("claimed again: got %v", got)
	}
	for name, change := range map[string]func(balancer.Labels) balancer.Labels{
		"retained": func(l balancer.Labels) balancer.Labels { return owner.Released(recordOf(group, l)) },
		"another group": func(l balancer.Labels) balancer.Labels {
			return owner.Claimed(recordOf(owner.OfGroup(balancer.Group{Name: "edge"}, home), l))
		},
		"a Service of the group's name": func(l balancer.Labels) balancer.Labels {
			return owner.Claimed(recordOf(owner.Owner{Cluster: home, Namespace: "shop", Name: "edge", UID: "uid"}, l))
		},
	} {
		if got, want := change(labels), change(balancer.Labels{}); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestAPrivateAddressThatTwoNetworksHaveIsNotTakenForTheSharedBalancers(t *testing.T) {
	address := netip.MustParseAddr("10.0.0.2")
	id := owner.Identity{Owner: owner.Owner{Cluster: owner.Cluster{ID: "here"}, Namespace: "shop", Name: "web", UID: "uid"}, Published: []netip.Addr{address}}
	shared := &balancer.Balancer{ID: 1, Network: 1, PrivateIP: address}
	own := &balancer.Balancer{ID: 2, Network: 2, PrivateIP: address, Labels: owner.Claimed(id.Record(nil))}
	if !id.HadOnly(shared, []*balancer.Balancer{shared}) || id.HadOnly(shared, []*balancer.Balancer{shared, own}) {
		t.Error("the address should be the shared balancer's only while the Service has no balancer of its own with it")
	}
}
