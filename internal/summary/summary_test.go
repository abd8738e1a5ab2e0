package summary_test

import (
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

const address = "198.51.100.1"

var settings = desired.Settings{Cluster: owner.Cluster{ID: "this-cluster"}, Class: "robotlb", Defaults: annotation.BuiltInDefaults()}

func web(options ...fixtures.ServiceOption) *corev1.Service {
	base := []fixtures.ServiceOption{fixtures.UID("uid"), fixtures.Finalizers(desired.Finalizer), fixtures.NodePorts(30080)}
	return fixtures.Service("shop", "web", append(base, options...)...)
}

func deleted(s *corev1.Service) { s.DeletionTimestamp = &metav1.Time{} }

func stateOf(service *corev1.Service) desired.State {
	return settings.For(service, desired.Topology{Nodes: []*corev1.Node{fixtures.Node("node", fixtures.ExternalIPs("203.0.113.1"))}})
}

// outline is a Summary with only the reasons of its notices.
type outline struct {
	Condition, Failure notice.Reason
	// Ingress is "keep", "clear" or the first address.
	Ingress          string
	Events, Warnings []notice.Reason
	Released         bool
}

func outlineOf(s summary.Summary) outline {
	o := outline{Ingress: "keep", Released: s.Released}
	if s.Condition != nil {
		o.Condition = s.Condition.Reason
	}
	if s.Failure != nil {
		o.Failure = s.Failure.Reason
	}
	if s.SetIngress {
		o.Ingress = append(s.Ingress, corev1.LoadBalancerIngress{IP: "clear"})[0].IP
	}
	for _, event := range s.Events {
		o.Events = append(o.Events, event.Reason)
	}
	for _, warning := range s.Warnings {
		o.Warnings = append(o.Warnings, warning.Reason)
	}
	return o
}

func TestSummarize(t *testing.T) {
	b := &balancer.Balancer{ID: 1, Name: "web.shop", Public: true, IPv4: balancer.PublicAddress{IP: netip.MustParseAddr(address)}, Listeners: []balancer.Listener{{Port: 80}}}
	owned := resolve.Decision{Plan: plan.Plan{Balancer: b}, Owned: true}
	warned := func(reason notice.Reason) resolve.Decision {
		return resolve.Decision{Plan: plan.Plan{Balancer: b, Report: balancer.Report{Warnings: []notice.Notice{{Reason: reason}}}}, Owned: true}
	}
	reasons := func(all ...notice.Reason) []notice.Reason { return all }
	failure := notice.Stop(notice.QuotaExceeded, "no")
	for name, c := range map[string]struct {
		service *corev1.Service
		result  lbsync.Result
		want    outline
	}{
		"up to date": {web(), lbsync.Result{Plan: owned}, outline{Condition: notice.BalancerReady, Ingress: address}},
		"no address yet": {web(), lbsync.Result{Plan: resolve.Decision{Plan: plan.Plan{Balancer: &balancer.Balancer{Public: true}}, Owned: true}},
			outline{Condition: notice.Progressing, Ingress: "keep"}},
		"degraded": {web(), lbsync.Result{Plan: warned(notice.TargetRefused)},
			outline{Condition: notice.TargetRefused, Ingress: address, Warnings: reasons(notice.TargetRefused)}},
		"advisory warning": {web(), lbsync.Result{Plan: warned(notice.TooManyTargets)},
			outline{Condition: notice.BalancerReady, Ingress: address, Warnings: reasons(notice.TooManyTargets)}},
		"no port": {web(fixtures.Ports()), lbsync.Result{Plan: owned},
			outline{Condition: notice.NoUsablePort, Ingress: "clear", Warnings: reasons(notice.NoUsablePort)}},
		"in progress raises no warning of the plan": {web(), lbsync.Result{Phase: lbsync.InProgress, Plan: warned(notice.TooManyTargets)},
			outline{Condition: notice.Progressing, Ingress: address}},
		"a probe changes nothing": {web(), lbsync.Result{Phase: lbsync.Probing, Plan: owned}, outline{Ingress: "keep"}},
		"a rate-limited change": {web(), lbsync.Result{Phase: lbsync.RateLimited},
			outline{Condition: notice.RateLimited, Ingress: "keep", Warnings: reasons(notice.RateLimited)}},
		"a rate-limited resync": {web(), lbsync.Result{Phase: lbsync.RateLimited, Trigger: lbsync.Resync},
			outline{Ingress: "keep", Warnings: reasons(notice.RateLimited)}},
		"a failure on a working balancer": {web(), lbsync.Result{Phase: lbsync.Failed, Err: failure, Plan: owned},
			outline{Condition: notice.QuotaExceeded, Failure: notice.QuotaExceeded, Ingress: address}},
		"ports closed and turned private before a restart": {web(fixtures.Ingress(address)),
			lbsync.Result{Phase: lbsync.Failed, Err: failure, Plan: resolve.Decision{Plan: plan.Plan{Balancer: &balancer.Balancer{PrivateIP: netip.MustParseAddr("10.0.0.2")}}, Owned: true}},
			outline{Condition: notice.QuotaExceeded, Failure: notice.QuotaExceeded, Ingress: "clear"}},
		"a member that is refused its listener": {web(fixtures.Ingress(address), fixtures.Annotations("shared-balancer", "edge")),
			lbsync.Result{Phase: lbsync.Failed, Err: failure, Plan: resolve.Decision{Plan: plan.Plan{Balancer: &balancer.Balancer{Public: true, IPv4: b.IPv4}}, Owned: true, Problem: failure}},
			outline{Condition: notice.QuotaExceeded, Failure: notice.QuotaExceeded, Ingress: "clear"}},
		"ports that would close but for a pause": {web(fixtures.Ingress(address)),
			lbsync.Result{Phase: lbsync.Paused, Err: failure, Plan: resolve.Decision{Plan: plan.Plan{Balancer: b, ClosedToPublic: true}, AddressLost: true}},
			outline{Condition: notice.QuotaExceeded, Ingress: "keep", Warnings: reasons(notice.QuotaExceeded)}},
		"ports that would close after an adoption that fails": {web(fixtures.Ingress(address)),
			lbsync.Result{Phase: lbsync.Failed, Err: failure, Plan: resolve.Decision{Plan: plan.Plan{Balancer: b, ClosedToPublic: true}, AddressLost: true}},
			outline{Condition: notice.QuotaExceeded, Failure: notice.QuotaExceeded, Ingress: "keep"}},
		"a failure before the adoption": {web(), lbsync.Result{Phase: lbsync.Failed, Err: failure, Plan: resolve.Decision{Plan: plan.Plan{Balancer: b}}},
			outline{Condition: notice.QuotaExceeded, Failure: notice.QuotaExceeded, Ingress: "keep"}},
		"released": {web(deleted), lbsync.Result{Applied: []lbsync.AppliedStep{{Step: plan.Delete{Balancer: b}}}},
			outline{Released: true, Ingress: "keep", Events: reasons(notice.BalancerDeleted)}},
		"created, then updated twice": {web(), lbsync.Result{Plan: owned, Applied: []lbsync.AppliedStep{
			{Step: plan.Create{Balancer: b}, Warnings: []notice.Notice{{Reason: notice.AddressChanged}, {Reason: notice.TooManyTargets}}},
			{Step: plan.Protect{}}, {Step: plan.ChangeAlgorithm{}},
		}}, outline{Condition: notice.BalancerReady, Ingress: address, Events: reasons(notice.BalancerCreated, notice.BalancerChanged), Warnings: reasons(notice.AddressChanged)}},
	} {
		if diff := cmp.Diff(c.want, outlineOf(summary.Summarize(stateOf(c.service), c.result))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
