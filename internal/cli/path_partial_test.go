package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/balancer"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// asTenant makes the commands run with the verbs on some resources of the namespace shop, and nothing else.
func (w *world) asTenant(name string, verbs []string, resources ...string) {
	w.Helper()
	tenant := metav1.ObjectMeta{Namespace: "shop", Name: name}
	for _, object := range []client.Object{
		&rbacv1.Role{ObjectMeta: tenant, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: resources, Verbs: verbs}}},
		&rbacv1.RoleBinding{ObjectMeta: tenant, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name}, Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "shop", Name: name}}},
	} {
		w.must(client.IgnoreAlreadyExists(w.admin.Create(w.Context(), object)))
	}
	var err error
	w.reader, err = w.plane.ServiceAccountKubeconfig("shop", name)
	w.must(err)
	w.eventually("the Role counts", func() bool { return w.run("status", "shop/web").exit == exitOK })
}

func (w *world) dropToken() { w.env = slices.Delete(w.env, 1, 2) }

func TestOneServiceWithoutHetzner(t *testing.T) {
	w := newWorld(t)
	nodePort := w.addService("web").Spec.Ports[0].NodePort
	w.addEndpoint("web", "robot-1")
	w.addService("typo", fixtures.Annotations("lb-retries", "many"))
	w.operate()
	address := w.balancer("web.shop").IPv4.Addr.String()
	wantReported := func(why string) {
		t.Helper()
		w.run("status", "shop/web", "--detailed-exitcode").columns().expect(t, exitOK, "shop/web: Ready", "Published "+address, "Endpoints 1 ready",
			fmt.Sprint("80/TCP ? ", nodePort), "robot-1 ? 1 ready ?", "The state is what the operator last reported.", "Not seen: the balancer, because ", why).lacks(t, "broken", "not a target")
		w.run("status", "shop/typo", "--detailed-exitcode").expect(t, exitBroken, "error InvalidAnnotation: ", "broken: The Service has no address.", "Fix the error InvalidAnnotation.")
	}

	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailRequest, Code: hetznersim.CodeUnavailable})
	wantReported("(unavailable)")
	w.sim.ClearFaults()
	w.env[1] = "ROBOTLB_HCLOUD_TOKEN=another"
	wantReported("the token is refused")
	w.dropToken()
	before := w.sim.Count()
	wantReported("ROBOTLB_HCLOUD_TOKEN (--hcloud-token) is not set")
	if w.sim.Count() != before {
		t.Error("a request was sent without a token")
	}

	w.addService("unnoticed")
	w.run("status", "shop/unnoticed").expect(t, exitOK, ": Pending", "robotlb has reported nothing on it", "check that the operator runs")
	w.addService("ignored", fixtures.Annotations("ignore", "true"))
	w.run("status", "shop/ignored", "--detailed-exitcode").expect(t, exitOK, ": Ignored", "It has robotlb/ignore").lacks(t, "last reported")
	w.run("status").expect(t, exitError, "ROBOTLB_HCLOUD_TOKEN (--hcloud-token) is not set", "NAMESPACE/NAME works without that")
}

func TestOneServiceAsATenant(t *testing.T) {
	w := newWorld(t)
	shared, class := fixtures.Annotations("shared-balancer", "edge"), fixtures.Class("example.com/lb")
	w.addService("web", shared, class, fixtures.Annotations("lb-retires", "2"), func(s *corev1.Service) { s.Spec.Selector = map[string]string{"app": "web"} })
	w.addService("www", shared, class, fixtures.Annotations("lb-retires", "2", "lb-timout", "2"))
	w.addService("typo", class, fixtures.Annotations("lb-retries", "many"))
	w.addEndpoint("web", "robot-1")
	w.addEndpoint("www", "robot-1")
	w.addWorkload("web")
	w.addWorkload("other")
	w.env = append(w.env, "ROBOTLB_LOAD_BALANCER_CLASS=example.com/lb")
	w.operate()
	w.env = w.env[:2]

	w.run("status", "shop/typo").expect(t, exitOK, "error InvalidAnnotation: ", "class settings are not those of the operator")

	// The token does not help, since only the cluster's ID tells which balancer is the Service's.
	w.asTenant("viewer", []string{"get", "list"}, "services", "endpointslices", "events", "deployments", "statefulsets", "daemonsets")
	w.run("status", "shop/web", "--detailed-exitcode").expect(t, exitOK, "shop/web: Ready", "warning UnknownAnnotation: ", "s ago)",
		"Deployment web has one replica", "Deployment web has no preStop sleep",
		"Not seen: the balancer, because you lack the RBAC permission to get namespaces/kube-system.",
		"Not seen: the nodes, because you lack the RBAC permission to list nodes.").lacks(t, "Deployment other", "the workload", "the events")
	w.run("status", "shop/www", "--detailed-exitcode").expect(t, exitBroken, "shop/www: PortTaken", "broken: The operator reports PortTaken", "lb-retires", "lb-timout")
	// It has no finalizer, so only its condition shows that the class is the operator's.
	w.run("status", "shop/typo", "--detailed-exitcode").expect(t, exitBroken, "error InvalidAnnotation: ").lacks(t, "does not serve")

	w.run("status", "-n", "shop").expect(t, exitError, "kube-system", "NAMESPACE/NAME works without that")

	w.asTenant("getter", []string{"get"}, "services")
	w.run("status", "shop/web", "--detailed-exitcode").expect(t, exitOK, "shop/web: Ready", "Not seen: the endpoints", "Not seen: the events", "Not seen: the workload").
		lacks(t, "Endpoints", "no endpoints")
	w.run("status", "shop/web", "-o", "json").expect(t, exitOK, `"what": "workload",`, `"why": "you lack the RBAC permission to list deployments"`)
	w.run("status", "default/kubernetes").expect(t, exitError, "cannot read Service default/kubernetes", "forbidden")
}

func (w *world) addWorkload(name string) {
	w.Helper()
	labels := map[string]string{"app": name}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: name}}}},
	}}
	w.must(w.admin.Create(w.Context(), deployment))
}

func TestDetailedExitCodeOfStatus(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	w.addEndpoint("web", "robot-1")
	w.operate()
	b := w.balancer("web.shop")
	w.sim.SetHealth(b.ID, b.Targets[0], hetznersim.Health{Status: hetznersim.Unhealthy})
	w.run("status", "shop/web", "--detailed-exitcode").expect(t, exitOK, "degraded: ")
	w.run("status", "--detailed-exitcode", "-o", "json").expect(t, exitOK, `"broken": []`)

	w.addService("empty")
	w.operate()
	w.run("status", "shop/empty").expect(t, exitOK, "broken: ")
	w.run("status", "shop/empty", "--detailed-exitcode").expect(t, exitBroken)
	w.run("status").expect(t, exitOK, "broken: shop/empty")
	w.run("status", "--detailed-exitcode").expect(t, exitBroken, "broken: shop/empty: The Service has no endpoints").lacks(t, "broken: shop/web")
	w.run("status", "-n", "default", "--detailed-exitcode").expect(t, exitOK)
}

func TestConnectionsOfTheLastHour(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	w.operate()
	b := w.balancer("web.shop")
	w.must(w.sim.EditBalancer(b.ID, func(b *hetznersim.Balancer) { b.Created = b.Created.Add(-2 * time.Hour) }))
	w.sim.SetTraffic(b.ID, hetznersim.Traffic{At: func(_ string, at time.Time) float64 {
		if time.Since(at) < 19*time.Minute {
			return 40
		}
		return 70
	}})
	w.run("status", "shop/web").expect(t, exitOK, "Connections  ████████████████████▅▅▅▅▅▅▅▅▅▅ 40 now, at most 70 in the last hour, limit 10000\n")

	w.sim.SetTraffic(b.ID, hetznersim.Traffic{At: func(_ string, at time.Time) float64 {
		if time.Since(at) < 19*time.Minute {
			return math.NaN()
		}
		return 70
	}})
	w.run("status", "shop/web").expect(t, exitOK, "█ no recent sample, at most 70").lacks(t, "70 now")

	w.sim.SetRemaining(1000)
	w.run("status", "shop/web").expect(t, exitOK, "shop/web: Ready", "Not seen: the connections, because no more than half")
	w.sim.SetRemaining(3000)
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailRequest, Code: hetznersim.CodeUnavailable, Match: func(r hetznersim.Request) bool { return r.Op == hetznersim.OpGetMetrics }})
	w.run("status", "shop/web").expect(t, exitOK, "Balancer     web.shop", "Not seen: the connections")
}

func TestThePlotLeavesAGapForMissingSamples(t *testing.T) {
	start := time.Unix(0, 0)
	report := connectionsReport{Limit: 10, Shared: true, Samples: []balancer.Sample{{Time: start}, {Time: start.Add(3 * plotStep), Value: 7}, {Time: start.Add(4 * plotStep), Value: 1}}}
	if got, want := report.String(), "▁  █▂ 1 now, at most 7 in the last hour, limit 10; for the whole balancer"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStatusNamesTheTypeThatWouldDo(t *testing.T) {
	w := newWorld(t)
	auto := fixtures.Annotations("balancer-type", "auto", "shared-balancer", "edge")
	w.addService("web", auto)
	w.addService("api", auto, fixtures.Ports(443))
	many := w.addService("many", auto, fixtures.Ports(1, 2, 3, 4, 5))
	w.addService("chosen", fixtures.Annotations("balancer-type", "lb21"))
	w.operate()
	w.run("status").expect(t, exitOK, "lb21").lacks(t, "would do")

	w.must(w.admin.Delete(w.Context(), many))
	w.operate()
	const advice = "is an lb21, but an lb11 would do, for 7.49 a month instead of 21.49."
	if r := w.run("status").expect(t, exitOK, advice); strings.Count(r.stdout, "would do") != 1 {
		t.Errorf("want the advice once: %s", r)
	}
	w.run("status", "shop/api").expect(t, exitOK, advice, "set robotlb/balancer-type: lb11 on the Services that share it")

	// The advice works.
	for _, name := range []string{"web", "api"} {
		w.edit(name, fixtures.Annotations("balancer-type", "lb11"))
	}
	w.operate()
	if got := decode[pathReport](w, "status", "shop/api").Service; got.Balancer.Type != "lb11" || got.SmallerType != nil {
		t.Errorf("got %+v and %+v", got.Balancer, got.SmallerType)
	}
}
