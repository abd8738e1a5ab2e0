package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"robotlb/internal/cli/manifest"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/notice"
	"robotlb/internal/operator"
	"robotlb/internal/options"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// operate runs the real operator until it has acted on every Service, and
// returns the steps that it logged, by Service name.
func (w *world) operate() map[string][]string {
	w.Helper()
	w.clearConditions()
	var mu sync.Mutex
	steps := map[string][]string{}
	logger := funcr.NewJSON(func(line string) {
		var entry struct{ Msg, Name, Step string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Step != "" {
			mu.Lock()
			defer mu.Unlock()
			steps[entry.Name] = append(steps[entry.Name], entry.Step)
		}
	}, funcr.Options{})

	ctx, stop := context.WithCancel(w.Context())
	var stderr strings.Builder
	var running sync.WaitGroup
	running.Go(func() {
		exit := Run(ctx, Process{
			Args: []string{"run", "--kubeconfig", w.plane.Kubeconfig, "-t", hetznersim.DefaultToken, "--metrics-bind-address=0", "--health-probe-bind-address=0"},
			Env:  w.env, Stderr: &stderr,
			Operate: func(o options.Options) error {
				op, err := operator.New(ctx, operator.Config{
					Options: o, Logger: logger, Registry: prometheus.NewRegistry(),
					Hetzner: func(config *hetzner.Config) { config.Pace = hetzner.Pace{} },
				})
				if err != nil {
					return err
				}
				return op.Run(ctx)
			},
		})
		if exit != exitOK {
			w.Errorf("the operator failed: %s", &stderr)
		}
	})
	defer running.Wait()
	defer stop()
	w.eventually("the operator has acted on every Service", w.settled)
	return steps
}

// clearConditions makes sure that a condition, once it is there, is the new run's.
func (w *world) clearConditions() {
	var services corev1.ServiceList
	w.must(w.admin.List(w.Context(), &services))
	for _, service := range services.Items {
		if meta.RemoveStatusCondition(&service.Status.Conditions, desired.ConditionType) {
			w.must(w.admin.Status().Update(w.Context(), &service))
		}
	}
}

func (w *world) settled() bool {
	var services corev1.ServiceList
	w.must(w.admin.List(w.Context(), &services))
	return !slices.ContainsFunc(services.Items, func(service corev1.Service) bool {
		ownClass := desired.Settings{Class: ptr.Deref(service.Spec.LoadBalancerClass, "")}
		if !slices.Contains(w.env, "ROBOTLB_LOAD_BALANCER_CLASS="+ownClass.Class) {
			ownClass.Class = ""
		}
		role, condition := ownClass.Role(&service), meta.FindStatusCondition(service.Status.Conditions, desired.ConditionType)
		return role == desired.Release || role == desired.Serve && (condition == nil || condition.Reason == string(notice.Progressing))
	})
}

// steps words a report's changes as the operator logs them.
func (r planReport) steps() (byService map[string][]string, count int) {
	byService = map[string][]string{}
	for _, service := range r.Services {
		for _, c := range service.Changes {
			change := plan.Change{Action: c.Action, Subject: c.Subject}
			for _, detail := range c.Details {
				change.Details = append(change.Details, plan.Detail(detail))
			}
			byService[service.Name] = append(byService[service.Name], change.String())
			count++
		}
	}
	return byService, count
}

// carryOut checks that the operator takes exactly the printed steps, in their
// order and at one write each, and that nothing is left to plan afterwards.
func (w *world) carryOut(want map[string]serviceAction) {
	w.Helper()
	report := w.plan()
	got := map[string]serviceAction{}
	for _, service := range report.Services {
		got[service.Name] = service.Action
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.Fatalf("verdicts (-want +got):\n%s\n%s", diff, w.run("plan"))
	}
	w.run("plan", "--detailed-exitcode").expect(w.T, exitChanges)
	planned, count := report.steps()
	w.sim.ResetRequests()
	if diff := cmp.Diff(planned, w.operate()); diff != "" {
		w.Errorf("steps (-planned +taken):\n%s", diff)
	}
	if writes := w.sim.Requests(hetznersim.Writes); len(writes) != count {
		w.Errorf("%d changes were planned, but the writes were %v", count, writes)
	}
	w.run("plan", "--detailed-exitcode").expect(w.T, exitOK)
}

func (w *world) expectBalancers(want ...string) {
	w.Helper()
	var got []string
	for _, b := range w.sim.Balancers() {
		got = append(got, fmt.Sprintf("%s %s %d %v", b.Name, b.Type, len(b.Services), b.TargetIPs()))
	}
	if diff := cmp.Diff(want, got, cmpopts.SortSlices(strings.Compare)); diff != "" {
		w.Errorf("balancers (-want +got):\n%s", diff)
	}
}

func TestTheOperatorDoesWhatPlanPrints(t *testing.T) {
	w := newWorld(t)
	w.addNetwork(hetznersim.RobotNetwork("robot"))
	w.addService("web")
	w.addService("api", fixtures.Annotations("lb-network", "robot", "lb-private-ip", "10.0.0.50", "deletion-policy", "retain"))
	w.addService("local", fixtures.Local, notGraceful)
	w.addEndpoint("local", "robot-2")
	w.publish(w.addService("rust"), w.addBalancer(hetznersim.Balancer{Name: "rust", Targets: []hetznersim.Target{hetznersim.IPTarget("198.51.100.9")}}))

	w.carryOut(map[string]serviceAction{"web": actionCreate, "api": actionCreate, "local": actionCreate, "rust": actionAdopt})
	w.expectBalancers("web.shop lb11 1 [198.51.100.1 198.51.100.2]", "api.shop lb11 1 [10.1.0.1 10.1.0.2]",
		"local.shop lb11 1 [198.51.100.2]", "rust lb11 1 [198.51.100.1 198.51.100.2]")

	w.edit("web", fixtures.Annotations("balancer-type", "lb21", "lb-retries", "5", "lb-proxy-mode", "true"), fixtures.AddPort("https", 443, corev1.ProtocolTCP))
	w.addEndpoint("local", "robot-1")
	w.run("plan").expect(t, exitOK, "~ change type: lb11 -> lb21", "check retries 3 -> 5", "+ add target 198.51.100.1: node robot-1", "Plan: 2 to change, 2 unchanged.")
	w.carryOut(map[string]serviceAction{"web": actionChange, "api": actionUnchanged, "local": actionChange, "rust": actionUnchanged})

	web := w.service("web")
	w.addBalancer(hetznersim.Balancer{Name: "duplicate", Labels: owner.Claimed(owner.Record{Owner: w.owner("shop", "web", web.UID)})})
	w.must(w.admin.Delete(t.Context(), web))
	w.must(w.admin.Delete(t.Context(), w.service("api")))
	w.edit("rust", fixtures.Type(corev1.ServiceTypeNodePort))
	w.carryOut(map[string]serviceAction{"web": actionDelete, "api": actionRetain, "local": actionUnchanged, "rust": actionDelete})
	w.expectBalancers("api.shop lb11 0 []", "local.shop lb11 1 [198.51.100.1 198.51.100.2]")

	w.addService("api", fixtures.Annotations("lb-network", "robot"))
	w.carryOut(map[string]serviceAction{"api": actionAdopt, "local": actionUnchanged})
	w.expectBalancers("api.shop lb11 1 [10.1.0.1 10.1.0.2]", "local.shop lb11 1 [198.51.100.1 198.51.100.2]")
}

func (w *world) kubectl(args ...string) (string, error) {
	w.Helper()
	path, err := controlplane.Tool("kubectl")
	w.must(err)
	command := exec.Command(path, append([]string{"--kubeconfig", w.plane.Kubeconfig, "--cache-dir", w.TempDir(), "-n", "shop"}, args...)...)
	command.Stdin = strings.NewReader(w.stdin)
	output, err := command.CombinedOutput()
	return string(output), err
}

// apply checks that the operator takes the steps that plan -f printed before
// kubectl applied the manifest of the Service web.
func (w *world) apply(text string, want serviceAction, newPorts func(*corev1.Service) []int32) {
	w.Helper()
	w.stdin = text
	report := w.plan("-n", "shop", "-f", "-")
	if report.Services[0].Action != want {
		w.Fatalf("want %s, got %s", want, w.run("plan", "-n", "shop", "-f", "-"))
	}
	if output, err := w.kubectl("apply", "--validate=false", "-f", "-"); err != nil {
		w.Fatalf("%v: %s", err, output)
	}
	taken := strings.Join(w.operate()["web"], "\n")
	if newPorts != nil {
		for _, port := range newPorts(w.service("web")) {
			taken = strings.ReplaceAll(taken, strconv.Itoa(int(port)), manifest.NotAllocated)
		}
	}
	planned, _ := report.steps()
	if diff := cmp.Diff(strings.Join(planned["web"], "\n"), taken); diff != "" {
		w.Errorf("steps (-planned +taken):\n%s", diff)
	}
}

func webManifest(annotations, spec string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n  annotations: {%s}\nspec: {%s}\n", annotations, spec)
}

const onePort = "type: LoadBalancer, ports: [{name: http, port: 80}]"

func TestTheOperatorDoesWhatPlanPrintedForAManifest(t *testing.T) {
	w := newWorld(t)
	w.addEndpoint("web", "robot-1")
	w.apply(webManifest(`robotlb/lb-retries: "5"`, onePort), actionCreate, func(s *corev1.Service) []int32 { return []int32{s.Spec.Ports[0].NodePort} })

	// kubectl apply keeps what it did not set itself, and removes what it did.
	w.edit("web", fixtures.Annotations("lb-algorithm", "round-robin"))
	w.operate()
	const twoPorts = "type: LoadBalancer, externalTrafficPolicy: Local, ports: [{name: renamed, port: 80}, {name: https, port: 443}]"
	edited := webManifest(`robotlb/lb-check-local-endpoints: "true"`, twoPorts)
	w.apply(edited, actionChange, func(s *corev1.Service) []int32 { return []int32{s.Spec.Ports[1].NodePort, s.Spec.HealthCheckNodePort} })
	w.run("plan", "-n", "shop", "-f", "-", "--detailed-exitcode").expect(t, exitOK, "1 unchanged")

	w.stdin = webManifest("", twoPorts+", loadBalancerClass: robotlb")
	w.run("plan", "-n", "shop", "-f", "-").expect(t, exitError, `spec.loadBalancerClass cannot change from none to "robotlb"`)
	if output, err := w.kubectl("apply", "--validate=false", "-f", "-"); err == nil || !strings.Contains(output, "loadBalancerClass") {
		t.Errorf("want the API server to refuse the class too, got %v: %s", err, output)
	}

	w.apply(webManifest("", "ports: [{name: http, port: 80}]"), actionDelete, nil)
	w.expectBalancers()
}
