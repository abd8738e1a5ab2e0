package chart

import (
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/hetznersim"
)

func TestStandbyTakesOver(t *testing.T) {
	namespace := newNamespace(t)
	deployment := install(t, chartDir, namespace, "--set=replicaCount=2,envs.ROBOTLB_HCLOUD_TOKEN="+token)
	hetzner := newProject(t, token)
	addNode(t, "203.0.113.1")
	holder := func() string {
		lease, err := admin.CoordinationV1().Leases(namespace).Get(t.Context(), deployment.Name+"-leader-election", metav1.GetOptions{})
		check(t, err)
		return *lease.Spec.HolderIdentity
	}

	leader := startPod(t, deployment, hetzner).waitReady()
	waitForCondition(t, addService(t), metav1.ConditionTrue)

	for i, stop := range []struct {
		signal syscall.Signal
		within time.Duration
	}{{syscall.SIGTERM, 5 * time.Second}, {syscall.SIGKILL, 20 * time.Second}} {
		old := holder()
		standby := startPod(t, deployment, hetzner).waitReady()
		if metrics, _ := standby.get("metrics", "/metrics"); holder() != old || strings.Contains(metrics, "robotlb_service_ready{") {
			t.Fatal("the second replica does not stand by")
		}

		leader.signal(stop.signal)
		stopped := time.Now()
		eventually(t, "the standby holds the Lease", func() bool { now := holder(); return now != old && now != "" })
		took := time.Since(stopped)
		t.Logf("%v: taken over after %v", stop.signal, took)
		if took > stop.within {
			t.Errorf("that is more than %v", stop.within)
		}

		waitForCondition(t, addService(t), metav1.ConditionTrue)
		if got, want := len(hetzner.Balancers()), i+2; got != want {
			t.Errorf("%d balancers for %d Services", got, want)
		}
		leader = standby
	}
}

func TestReadyWhileHetznerIsDown(t *testing.T) {
	deployment := install(t, chartDir, newNamespace(t), "--set=envs.ROBOTLB_HCLOUD_TOKEN="+token)
	hetzner := newProject(t, token)
	hetzner.Inject(hetznersim.Fault{Kind: hetznersim.BadGateway})
	addNode(t, "203.0.113.1")
	service := addService(t)

	robotlb := startPod(t, deployment, hetzner).waitReady()
	waitForCondition(t, service, metav1.ConditionFalse)
	if !robotlb.passesProbes() {
		t.Error("a failure at Hetzner fails the probes")
	}
}

func TestTokenRotatesWithoutARestart(t *testing.T) {
	const next = "the-next-token"
	namespace := newNamespace(t)
	before := install(t, chartDir, namespace, "--set=envs.ROBOTLB_HCLOUD_TOKEN="+token)
	hetzner := newProject(t, token)
	addNode(t, "203.0.113.1")
	robotlb := startPod(t, before, hetzner).waitReady()
	waitForCondition(t, addService(t), metav1.ConditionTrue)

	// With a line end, as --set-file and "kubectl create secret --from-file" leave it.
	after := install(t, chartDir, namespace, "--set-file=envs.ROBOTLB_HCLOUD_TOKEN="+write(t, t.TempDir(), "token", next+"\n"))
	if after.Spec.Template.String() != before.Spec.Template.String() {
		t.Error("a new token rolls the Pods")
	}
	hetzner.AddToken(next)
	robotlb.syncVolumes()
	hetzner.RevokeToken(token)

	waitForCondition(t, addService(t), metav1.ConditionTrue)
	if got := len(hetzner.Balancers()); got != 2 {
		t.Errorf("%d balancers for 2 Services", got)
	}
}
