package cli

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/desired"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var notGraceful = fixtures.Annotations("graceful", "false")

// failCheck makes a target of a Service's balancer unhealthy for one port, or for all with 0.
func (w *world) failCheck(service, ip string, port int) {
	w.Helper()
	w.sim.SetHealth(w.balancer(service+".shop").ID, hetznersim.IPTarget(ip), hetznersim.Health{Status: hetznersim.Unhealthy, ListenPort: port})
}

func TestStatusCountsNodesWithoutAPodAsIdle(t *testing.T) {
	w := newWorld(t)
	w.addService("web", fixtures.Local)
	w.addEndpoint("web", "robot-1")
	w.operate()
	w.failCheck("web", "198.51.100.2", 0)

	w.run("status", "--unhealthy").columns().expect(t, exitOK, " lb11 1/1 (+1 idle) 7.49 Ready\n", "No target is unhealthy.")
	if got, want := w.status().Services[0].Targets, (targetCounts{Healthy: 1, Idle: 1, Total: 2}); got != want {
		t.Errorf("want %+v, got %+v", want, got)
	}

	w.failCheck("web", "198.51.100.1", 0)
	w.run("status", "--unhealthy").columns().expect(t, exitOK, " 0/1 (+1 idle) 7.49 Unhealthy\n", "shop/web 198.51.100.1 robot-1 80", "NoHealthyTargets", "firewall").
		lacks(t, "robot-2")
}

func TestStatusAgreesWithTheHealthCondition(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"split", "one-port-down", "undecided"} {
		w.addService(name, fixtures.Ports(80, 443))
	}
	w.addService("no-pods", fixtures.Local)
	w.operate()
	// No target passes every check, but each port has one that passes.
	w.failCheck("split", "198.51.100.1", 80)
	w.failCheck("split", "198.51.100.2", 443)
	w.failCheck("undecided", "198.51.100.1", 0)
	w.sim.SetHealth(w.balancer("undecided.shop").ID, hetznersim.IPTarget("198.51.100.2"), hetznersim.Health{Status: hetznersim.HealthUnknown})
	for _, ip := range []string{"198.51.100.1", "198.51.100.2"} {
		w.failCheck("one-port-down", ip, 443)
		w.failCheck("no-pods", ip, 0)
	}
	w.operate()

	got := map[string]string{}
	for _, s := range w.status().Services {
		got[s.Name] = fmt.Sprint(s.State, " ", meta.FindStatusCondition(w.service(s.Name).Status.Conditions, desired.HealthCondition).Reason)
	}
	want := map[string]string{
		"split": "Ready SomeTargetsUnhealthy", "one-port-down": "Unhealthy NoHealthyTargets", "undecided": "Ready HealthUnknown", "no-pods": "NoTargets NoHealthyTargets",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("states and conditions (-want +got):\n%s", diff)
	}
}

func TestTheOperatorDoesWhatPlanPrintsForGracefulServices(t *testing.T) {
	w := newWorld(t)
	w.addService("new", fixtures.Local)
	w.addService("old", fixtures.Local, notGraceful)
	w.addEndpoint("new", "robot-1")
	w.addEndpoint("old", "robot-1")
	w.carryOut(map[string]serviceAction{"new": actionCreate, "old": actionCreate})

	w.addNode("robot-3", "10.1.0.3", "198.51.100.3")
	w.addEndpoint("new", "robot-2")
	w.edit("old", fixtures.WithoutAnnotations("graceful"))
	w.run("plan").expect(t, exitOK, "add listener 65535", "check interval 15", "/healthz", "remove listener 65535")
	w.carryOut(map[string]serviceAction{"new": actionUnchanged, "old": actionChange})
	w.expectBalancers("new.shop lb11 1 [198.51.100.1 198.51.100.2]", "old.shop lb11 1 [198.51.100.1]")
}

func TestPlanOfAGracefulManifest(t *testing.T) {
	w := newWorld(t)
	const local = onePort + ", externalTrafficPolicy: Local"
	w.stdin = webManifest("", local)
	w.run("plan", "-f", "-").expect(t, exitOK, "default/web: create", "target 198.51.100.1", "target 198.51.100.2").
		lacks(t, "warning", "known once the Service is applied")
	w.run("plan", "--offline", "-f", "-").expect(t, exitOK, "1 valid").lacks(t, "warning")

	for annotations, want := range map[string]struct {
		exit int
		text string
	}{
		`robotlb/graceful: "yes please"`:                           {exitError, "InvalidAnnotation"},
		`robotlb/graceful: "true", robotlb/lb-check-port: "10256"`: {exitOK, "IneffectiveAnnotation"},
	} {
		w.stdin = webManifest(annotations, local)
		w.run("plan", "-f", "-").expect(t, want.exit, want.text, "robotlb/graceful")
		w.run("plan", "--offline", "-f", "-").expect(t, want.exit, want.text, "robotlb/graceful")
	}

	w.addEndpoint("web", "robot-1")
	w.addService("web", fixtures.Local, notGraceful, fixtures.ServicePorts(corev1.ServicePort{Name: "http", Port: 80}))
	w.operate()
	w.stdin = webManifest(`robotlb/graceful: "true"`, local)
	w.run("plan", "-n", "shop", "-f", "-").expect(t, exitOK, "/healthz").lacks(t, "add target")
	w.apply(w.stdin, actionChange, nil)
}

func TestPlanShowsAWholeNetworkMove(t *testing.T) {
	w := newWorld(t)
	w.addNetwork(hetznersim.RobotNetwork("robot"))
	w.addNetwork(hetznersim.RobotNetwork("other"))
	// The fastest checks, since this operator waits for them in real time.
	w.addService("web", fixtures.Annotations("lb-network", "robot", "lb-check-interval", "3", "lb-timeout", "1", "lb-retries", "1"))
	w.operate()

	w.edit("web", fixtures.Annotations("lb-network", "other"))
	w.run("plan").expect(t, exitOK, "+ add target 198.51.100.1", "- remove target 10.1.0.1", `"other"`, "+ add target 10.1.0.1", "- remove target 198.51.100.1").lacks(t, "warning")
	w.carryOut(map[string]serviceAction{"web": actionChange})
	w.expectBalancers("web.shop lb11 1 [10.1.0.1 10.1.0.2]")
}

func TestPlanAndStatusSayWhyAChangeIsHeld(t *testing.T) {
	w := newWorld(t)
	w.addNetwork(hetznersim.RobotNetwork("robot"))
	w.addService("web", fixtures.Annotations("lb-check-interval", "3", "lb-timeout", "1", "lb-retries", "1"))
	w.operate()
	w.failCheck("web", "10.1.0.1", 0)
	w.failCheck("web", "10.1.0.2", 0)
	w.edit("web", fixtures.Annotations("lb-network", "robot"))
	w.operate()

	why := "from " + w.balancer("web.shop").PrivateIP.String()
	w.run("plan").expect(t, exitOK, "warning ChangeHeldBack", why).lacks(t, "remove target")
	w.run("status").columns().expect(t, exitOK, " 2/4 7.49 ChangeHeldBack\n", why)
}
