package controller

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/resolve"
	"robotlb/internal/summary"
	"robotlb/internal/testing/fixtures"
)

func TestWhatASyncWritesIsReadBack(t *testing.T) {
	settings := desired.Settings{Cluster: owner.Cluster{ID: "cluster"}, Class: "robotlb", Defaults: annotation.BuiltInDefaults()}
	topology := desired.Topology{Nodes: []*corev1.Node{fixtures.Node("node", fixtures.ExternalIPs("203.0.113.1"))}}
	address, privateAddress, listeners := netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("10.0.0.2"), []balancer.Listener{{Port: 80}}
	public := resolve.Decision{Owned: true, Plan: plan.Plan{Balancer: &balancer.Balancer{ID: 1, Public: true, IPv4: balancer.PublicAddress{IP: address}, Listeners: listeners}}}
	private := resolve.Decision{Owned: true, Plan: plan.Plan{Balancer: &balancer.Balancer{ID: 1, Network: 7, PrivateIP: privateAddress, Listeners: listeners}}}
	showing := func(ip netip.Addr) []corev1.LoadBalancerIngress {
		return []corev1.LoadBalancerIngress{{IP: ip.String()}}
	}
	hostname, named := []string{"lb-hostname", "lb.example.com"}, []corev1.LoadBalancerIngress{{Hostname: "lb.example.com"}}
	failed := func(reason notice.Reason, message string, p resolve.Decision) lbsync.Result {
		return lbsync.Result{Phase: lbsync.Failed, Err: notice.Stop(reason, "%s", message), Plan: p}
	}
	ready, healthy := notice.Notice{Reason: notice.BalancerReady}, lbsync.Result{Plan: public, Health: &balancer.HealthReport{}}

	for name, c := range map[string]struct {
		annotations []string
		syncs       []lbsync.Result
		want        desired.Stored
	}{
		"an address": {nil, []lbsync.Result{healthy}, desired.Stored{Ingress: showing(address), Ready: ready, LastBalancer: 1, Health: notice.TargetsHealthy}},
		"a hostname": {hostname, []lbsync.Result{{Plan: public}}, desired.Stored{Ingress: named, Ready: ready, LastAddress: address, LastBalancer: 1}},
		"a hostname, and a failure whose message is cut": {
			hostname, []lbsync.Result{failed(notice.QuotaExceeded, strings.Repeat("long ", maxNoteBytes), public)},
			desired.Stored{Ingress: named, Ready: notice.Notice{Reason: notice.QuotaExceeded}, LastAddress: address, LastBalancer: 1}},
		"a hostname, and then no sight of the balancer": {
			hostname, []lbsync.Result{{Plan: public}, {Phase: lbsync.RateLimited}, {Phase: lbsync.RateLimited}},
			desired.Stored{Ingress: named, Ready: notice.Notice{Reason: notice.RateLimited}, LastAddress: address, LastBalancer: 1}},
		"an unanswered write": {nil, []lbsync.Result{{Phase: lbsync.AwaitingLateWrite, WritePending: true}},
			desired.Stored{Ready: notice.Notice{Reason: notice.Progressing}, WritePending: true}},
		"a write that is answered later": {nil, []lbsync.Result{{Phase: lbsync.AwaitingLateWrite, WritePending: true}, {Plan: public}},
			desired.Stored{Ingress: showing(address), Ready: ready, LastBalancer: 1}},
		"a private balancer": {[]string{"lb-network", "net", "lb-public-interface", "false"}, []lbsync.Result{{Plan: private}},
			desired.Stored{Ingress: showing(privateAddress), Ready: ready, LastBalancer: 1, WasPrivate: true}},
		"missing balancers": {nil, []lbsync.Result{healthy, failed(notice.BalancersMissing, "Gone.", resolve.Decision{Project: desired.ProjectDoubted})},
			desired.Stored{Ingress: showing(address), Ready: notice.Notice{Reason: notice.BalancersMissing}, LastAddress: address, LastBalancer: 1, Health: notice.HealthUnknown, AwaitsConsent: true}},
	} {
		service := fixtures.Service("shop", "web", fixtures.Finalizers(desired.Finalizer), fixtures.NodePorts(30080), fixtures.Annotations(c.annotations...))
		for _, result := range c.syncs {
			setStatus(service, summary.Summarize(settings.For(service, topology), result), result.WritePending, time.Time{})
		}
		c.want.HasConditions = true
		if diff := cmp.Diff(c.want, desired.ReadStored(service), cmpopts.EquateComparable(netip.Addr{}), cmp.AllowUnexported(desired.Stored{}),
			cmpopts.IgnoreFields(desired.Stored{}, "Ready.Message"), cmpopts.IgnoreFields(corev1.LoadBalancerIngress{}, "IPMode")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
