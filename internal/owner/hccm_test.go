package owner_test

import (
	"net/netip"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/owner"
)

func TestSamePrivateAddressInAnotherNetworkIsNoSignOfHCCM(t *testing.T) {
	address := netip.MustParseAddr("10.0.0.5")
	id := owner.Identity{Owner: owner.Owner{Cluster: owner.Cluster{ID: "here"}, Namespace: "shop", Name: "db", UID: "uid"}, Published: []netip.Addr{address}}
	own := &balancer.Balancer{ID: 1, Network: 1, PrivateIP: address, Labels: claimed(id.Owner)}
	theirs := &balancer.Balancer{ID: 2, Name: "edge", Network: 2, PrivateIP: address, Labels: balancer.Labels{"hcloud-ccm/service-uid": "another-uid"}}

	if b := id.HCCMBalancer([]*balancer.Balancer{own, theirs}); b != nil {
		t.Errorf("balancer %s is taken for the Service's, whose own balancer has that address", b)
	}
	given := &balancer.Balancer{ID: 1, Network: 1, PrivateIP: address, Labels: claimed(owner.Owner{Cluster: id.Owner.Cluster, Namespace: "blog", Name: "db", UID: "heir"})}
	given.Labels[owner.LabelHandOver] = "1"
	if b := id.HCCMBalancer([]*balancer.Balancer{given, theirs}); b != nil {
		t.Errorf("balancer %s is taken for the Service's, which has handed over a balancer with that address", b)
	}
	if id.HCCMBalancer([]*balancer.Balancer{theirs}) != theirs {
		t.Error("the only balancer with the Service's address is not taken for the Service's")
	}
}
