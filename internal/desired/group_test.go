package desired_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// A Service that comes back with another annotation is served on its reserved port. If the others did not count it, they would close that.
func TestAReservationKeepsItsServiceInTheGroup(t *testing.T) {
	t.Parallel()
	cluster, end := owner.Cluster{ID: "one"}, time.Unix(1893499500, 0)
	shared := &balancer.Balancer{Labels: balancer.Labels{
		"robotlb/cluster-id": "one", "robotlb/shared-balancer": "edge", "robotlb/port-22": "shop.mail",
		"robotlb/vanished-443-1893499500": "shop.web", "robotlb/deleted-80-1893499500": "shop",
	}}
	services := slicex.Map([]string{"db", "mail", "web"}, func(name string) *corev1.Service {
		return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	})
	for now, want := range map[time.Time][]string{end.Add(-time.Second): {"mail", "web"}, end: {"mail"}} {
		found := desired.InGroup(owner.GroupOf(shared), cluster, services, []*balancer.Balancer{shared}, now)
		if got := slicex.Map(found, (*corev1.Service).GetName); !slices.Equal(got, want) {
			t.Errorf("%s before the reservation ends, the group has %v, want %v", end.Sub(now), got, want)
		}
	}
}
