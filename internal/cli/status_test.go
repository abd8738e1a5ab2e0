package cli

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// columns makes the padding of tables one space, so that a row can be matched whatever its neighbours.
func (r result) columns() result {
	r.stdout = regexp.MustCompile(` +`).ReplaceAllString(r.stdout, " ")
	return r
}

func (w *world) balancer(name string) hetznersim.Balancer {
	w.Helper()
	b, found := w.sim.BalancerNamed(name)
	if !found {
		w.Fatalf("there is no balancer %s", name)
	}
	return b
}

func TestStatus(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"web", "down", "edited", "broken", "going"} {
		w.addService(name)
	}
	w.operate()
	web, down := w.balancer("web.shop"), w.balancer("down.shop")
	w.sim.SetHealth(web.ID, hetznersim.IPTarget("198.51.100.2"), hetznersim.Health{Status: hetznersim.Unhealthy, Detail: "unexpected_http_status", HTTPStatusCode: 503})
	for _, target := range down.Targets {
		w.sim.SetHealth(down.ID, target, hetznersim.Health{Status: hetznersim.Unhealthy})
	}
	w.edit("edited", fixtures.Annotations("lb-retries", "5"))
	w.edit("broken", fixtures.Annotations("lb-retries", "many"))
	w.must(w.admin.Delete(t.Context(), w.service("going")))
	w.addService("new")

	w.run("status").columns().expect(t, exitOK,
		"SERVICE BALANCER ADDRESS TYPE HEALTHY NET/MONTH STATE\n",
		fmt.Sprintf("shop/web web.shop %s lb11 1/2 7.49 Ready\n", web.IPv4.Addr),
		"shop/new - - - - - Pending\n",
		"--unhealthy shows",
	).lacks(t, "unexpected_http_status")
	w.run("status", "--unhealthy").columns().expect(t, exitOK,
		"shop/web 198.51.100.2 robot-2 80 unexpected_http_status (HTTP 503)\n", "shop/down 198.51.100.1 robot-1 80 none given\n")

	w.sim.SetRemaining(1000)
	report := w.status()
	got := map[string]string{}
	for _, s := range report.Services {
		got[s.Name] = fmt.Sprintf("%s %d/%d", s.State, s.Targets.Healthy, s.Targets.Total)
	}
	want := map[string]string{
		"web": "Ready 1/2", "down": "Unhealthy 0/2", "edited": "Pending 2/2", "broken": "InvalidAnnotation 2/2", "going": "Releasing 2/2", "new": "Pending 0/0",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("states (-want +got):\n%s", diff)
	}
	// The budget refills in real time.
	if b := report.Budget; b == nil || b.Limit != hetznersim.RequestsPerHour || b.Remaining < 990 || b.Remaining > 1060 {
		t.Errorf("want about 1000 of %d requests left, got %+v", hetznersim.RequestsPerHour, b)
	}
}

func TestWhatOnlyAWriteFindsOutIsShown(t *testing.T) {
	w := newWorld(t)
	w.sim.SetQuota(1)
	w.addService("web")
	w.operate()
	w.sim.RefuseTarget(netip.MustParseAddr("198.51.100.3"), hetznersim.CodeIPNotOwned)
	w.addNode("robot-3", "", "198.51.100.3")
	w.addService("late")
	w.operate()
	w.run("status").expect(t, exitOK, "  QuotaExceeded\n", "  TargetRefused\n", "ip_not_owned")
	w.run("plan").expect(t, exitOK, "The operator last reported QuotaExceeded", "The operator last reported TargetRefused")
}

func TestLeftovers(t *testing.T) {
	w := newWorld(t)
	add := func(name string, labels balancer.Labels, protected bool) int64 {
		return w.addBalancer(hetznersim.Balancer{Name: name, Labels: labels, Protected: protected}).ID
	}
	kept := add("kept", owner.Released(owner.Record{Owner: w.owner("shop", "old", "gone-1")}), true)
	lost := add("lost", owner.Claimed(owner.Record{Owner: w.owner("default", "blog", "gone-2")}), false)
	add("hand-made", nil, false)
	add("of-another-cluster", owner.Claimed(owner.Record{Owner: owner.Owner{Cluster: owner.Cluster{ID: "elsewhere"}, Namespace: "shop", Name: "x", UID: "theirs"}}), false)
	add("about-to-be-adopted", owner.Claimed(owner.Record{Owner: w.owner("shop", "reborn", "gone-3")}), false)
	w.addService("reborn")
	live := w.addService("live", fixtures.Namespace("default"))
	add("in-use", owner.Claimed(owner.Record{Owner: w.owner("default", "live", live.UID)}), false)

	names := func(args ...string) string {
		report := w.status(args...)
		var found []string
		for _, l := range report.Retained {
			found = append(found, "retained "+l.Balancer.Name)
		}
		for _, l := range report.Orphans {
			found = append(found, "orphan "+l.Balancer.Name)
		}
		return strings.Join(found, ", ")
	}
	if got, want := names(), "retained kept, orphan lost"; got != want {
		t.Errorf("want %q, got %q", want, got)
	}
	if got, want := names("-n", "shop"), "retained kept"; got != want {
		t.Errorf("in one namespace, want %q, got %q", want, got)
	}
	w.run("status").expect(t, exitOK, "Retained", "Orphans",
		fmt.Sprintf("hcloud load-balancer disable-protection %d delete && hcloud load-balancer delete %[1]d\n", kept),
		fmt.Sprintf("  hcloud load-balancer delete %d\n", lost))
}

func TestAUserOfOneNamespaceSeesNoLiveBalancerAsAnOrphan(t *testing.T) {
	w := newWorld(t)
	live := w.addService("live")
	w.addBalancer(hetznersim.Balancer{Name: "in-use", Labels: owner.Claimed(owner.Record{Owner: w.owner("shop", "live", live.UID)})})
	// HCCM's label makes the command try to list the Services of all namespaces.
	w.addBalancer(hetznersim.Balancer{Name: "hccms", Labels: balancer.Labels{owner.LabelHCCM: "elsewhere"}})
	w.grant("shop/tenant", "shop", "list", "", "services")
	w.grant("shop/tenant", "shop", "list", "discovery.k8s.io", "endpointslices")
	w.grant("shop/tenant", "", "list", "", "nodes")
	w.grant("shop/tenant", "", "get", "", "namespaces")
	tenant, err := w.plane.ServiceAccountKubeconfig("shop", "tenant")
	w.must(err)

	execute(w.Context(), w.env, "", "--kubeconfig", tenant, "status", "-n", "shop").expect(t, exitOK, "live").lacks(t, "Orphans")
}

func TestOthersTextCannotDriveTheTerminal(t *testing.T) {
	w := newWorld(t)
	const hostile = "\x1b]0;title\a\u009b2J\u202e\r\nforged"
	w.addService("annotated", fixtures.Annotations("lb-retries", hostile))
	service := w.addService("reported")
	service.Status.Conditions = []metav1.Condition{{
		Type: desired.ConditionType, Status: metav1.ConditionFalse, Reason: "HetznerRefused", Message: hostile, LastTransitionTime: metav1.Now(),
	}}
	w.must(w.admin.Status().Update(t.Context(), service))
	for _, args := range [][]string{{"plan"}, {"status"}, {"plan", "-o", "json"}, {"status", "-o", "json"}, {"plan", "-f", hostile}} {
		r := w.run(args...)
		r.lacks(t, "\x1b", "\a", "\u009b", "\u202e", "\r", "\nforged")
		if !strings.Contains(r.stdout+r.stderr, "forged") {
			t.Errorf("%v does not show the text at all: %s", args, r)
		}
	}
	if got := w.status().Services[1].Error.Message; !strings.HasSuffix(got, hostile) {
		t.Errorf("the JSON must decode to the text as it is, got %q", got)
	}
}

// Scripts depend on these names, and on arrays that are never null.
func TestJSONShape(t *testing.T) {
	w := newWorld(t)
	compact := func(args ...string) result {
		r := w.run(append(args, "-o", "json")...)
		r.stdout = regexp.MustCompile(`\n *`).ReplaceAllString(r.stdout, "")
		return r
	}
	const setup = `"setup": {"error": null,"warnings": []}`
	compact("plan").expect(t, exitOK, `{"offline": false,`+setup+`,"services": [],"closings": [],"summary": {"create": 0,"adopt": 0,"change": 0,"delete": 0,`+
		`"retain": 0,"unchanged": 0,"valid": 0,"ignored": 0,"close": 0,"errors": 0,"warnings": 0},`+
		`"settings": {"source": "local","deployment": "","policyConfigMap": "","taken": [],"overridden": [],"warnings": []}}`)
	compact("status").expect(t, exitOK, `{`+setup+`,"services": [],"retained": [],"orphans": [],"external": [],"budget": {"limit": 3600,"remaining": `)

	service := w.addService("web")
	b := w.addBalancer(hetznersim.Balancer{
		Name: "web", Labels: owner.Claimed(owner.Record{Owner: w.owner("shop", "web", service.UID)}), Targets: []hetznersim.Target{hetznersim.IPTarget("198.51.100.9")},
	})
	existing := fmt.Sprintf(`"balancer": {"id": %d,"name": "web","address": "%s","ipv6": "%s","privateIP": "","type": "lb11","location": "hel1","monthlyPrice": "7.49","sharedBalancer": ""}`,
		b.ID, b.IPv4.Addr, b.IPv6.Addr)
	compact("plan").expect(t, exitOK,
		`{"namespace": "shop","name": "web","source": "","action": "change",`+existing+`,"changes": [`,
		`{"action": "add","subject": "target 198.51.100.1","details": [{"field": "node","from": "","to": "robot-1"}]}`,
		`{"action": "remove","subject": "target 198.51.100.9","details": []}`,
		`],"error": null,"warnings": [],"notes": []}`)
	compact("status").expect(t, exitOK, `{"namespace": "shop","name": "web","state": "Pending",`+existing+
		`,"targets": {"healthy": 0,"unhealthy": 0,"unknown": 1,"total": 1,"idle": 0},"unhealthy": [],"error": null,"warnings": [],"smallerType": null}`)
}

func TestBalancerWithoutAnAddressIsPending(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	w.operate()
	w.must(w.sim.EditBalancer(w.sim.Balancers()[0].ID, func(b *hetznersim.Balancer) { b.AddressPending = true }))
	if got := w.status().Services[0].State; got != statePending {
		t.Errorf("the state is %s", got)
	}
}
