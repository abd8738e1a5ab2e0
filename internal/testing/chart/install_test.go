package chart

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/hetznersim"
)

const (
	token            = hetznersim.DefaultToken
	gracefulVariable = "ROBOTLB_DEFAULT_GRACEFUL"
)

func TestPackagedChart(t *testing.T) {
	dist, image := t.TempDir(), "registry.example.com:5000/lb:1.2.3@sha256:"+strings.Repeat("a", 64)
	if output, err := exec.Command("bash", root+"/hack/package.sh", image, dist).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, name := range []string{"install.yaml", "install-before-1.30.yaml"} {
		wantText(t, read(t, filepath.Join(dist, name)), "image: "+image+"\n")
	}
	// The release's digest must not win over another image that the user names.
	for set, want := range map[string]string{"image.tag=9": "registry.example.com:5000/lb:9", "image.repository=mine": "mine:1.2.3"} {
		wantText(t, run(t, "helm", "template", filepath.Join(dist, "robotlb-1.2.3.tgz"), withToken, "--set="+set), `image: "`+want+`"`)
	}

	namespace := newNamespace(t)
	run(t, "kubectl", "create", "secret", "generic", "hetzner", "-n", namespace, "--from-literal=ROBOTLB_HCLOUD_TOKEN="+token)
	deployment := install(t, filepath.Join(dist, "robotlb-1.2.3.tgz"), namespace,
		"--set=existingSecrets={hetzner},replicaCount=2,metrics.grafanaDashboard.enabled=true,envs."+gracefulVariable+"=false")
	if got := deployment.Spec.Template.Spec.Containers[0].Image; got != image {
		t.Errorf("image = %s, want the release's", got)
	}
	wantLeastPrivilege(t, deployment)
	serveOneLife(t, deployment, token)
}

func TestInstallYAML(t *testing.T) {
	run(t, "kubectl", "apply", "--filename", root+"/config/install.yaml")
	// The manual says that a variable set this way survives an upgrade.
	run(t, "kubectl", "set", "env", "deployment/robotlb", "-n", "robotlb", gracefulVariable+"=false")
	run(t, "kubectl", "apply", "--filename", root+"/config/install.yaml")
	createToken(t, "robotlb", token)
	deployment := onlyDeployment(t, "robotlb")
	wantText(t, deployment.String(), gracefulVariable)
	wantLeastPrivilege(t, deployment)
	serveOneLife(t, deployment, token)
}

func TestOverlayMovesEverything(t *testing.T) {
	rendered := run(t, "kubectl", "kustomize", root+"/config/overlay")
	wantText(t, rendered, "image: registry.example.com/robotlb:0.1.0", "ROBOTLB_DEFAULT_NETWORK", "namespace: load-balancing")
	for _, stale := range []string{"namespace: robotlb\n", "value: robotlb\n"} {
		if strings.Contains(rendered, stale) {
			t.Errorf("%q is left in:\n%s", stale, rendered)
		}
	}
}

func TestSamplesAreValid(t *testing.T) {
	run(t, "kubectl", "apply", "--dry-run=server", "--validate=strict", "--filename", root+"/config/samples")
}

func TestUpgradeFromTheRustChart(t *testing.T) {
	const saved = "token-from-the-saved-values"
	namespace := newNamespace(t)
	// Helm 3, which made those releases, applied on the client's side.
	before := install(t, "testdata/rust-chart", namespace, "--values=testdata/values/rust.yaml", "--server-side=false")
	names := func() []string {
		return strings.Fields(run(t, "kubectl", "get", "--output=name", "--filename",
			write(t, t.TempDir(), "release.yaml", run(t, "helm", "get", "manifest", namespace, "-n", namespace)), "-n", namespace))
	}
	namesBefore := names()
	run(t, "kubectl", "scale", "deployment", before.Name, "-n", namespace, "--replicas=0")

	if _, err := try(t, "helm", "upgrade", namespace, chartDir, "-n", namespace, "--reuse-values"); err == nil ||
		!strings.Contains(err.Error(), "--reset-then-reuse-values") {
		t.Errorf("--reuse-values gave %v, want advice", err)
	}
	after := install(t, chartDir, namespace, "--reset-then-reuse-values")

	if after.UID != before.UID || *after.Spec.Replicas != 1 {
		t.Errorf("the Deployment was replaced, or has %d replicas", *after.Spec.Replicas)
	}
	namesAfter := names()
	for _, name := range namesBefore {
		if !slices.Contains(namesAfter, name) {
			t.Errorf("%s is gone; the release has %v", name, namesAfter)
		}
	}
	if strings.Contains(after.String(), saved) {
		t.Error("the token is still in the Deployment")
	}
	if !allowed(t, after, authorizationv1.ResourceAttributes{Verb: "list", Resource: "pods"}) {
		t.Error("the saved permissions were dropped")
	}
	wantAdmitted(t, after)
	serveOneLife(t, after, saved)
}

func TestNamesAndSelectorMatchTheRustChart(t *testing.T) {
	for _, args := range [][]string{
		{"robotlb"}, {"my-robotlb"}, {"edge"}, {"edge", "--set=nameOverride=lb"}, {"edge", "--set=fullnameOverride=lb"},
	} {
		theirs := parse(t, run(t, "helm", append([]string{"template", args[0], "testdata/rust-chart"}, args[1:]...)...))
		ours := parse(t, run(t, "helm", append([]string{"template", args[0], chartDir, withToken}, args[1:]...)...))
		for key := range theirs {
			if _, ok := ours[key]; !ok {
				t.Errorf("%v: no %s", args, key)
			} else if strings.HasPrefix(key, "Deployment/") {
				got, want := object[appsv1.Deployment](t, ours, key).Spec.Selector, object[appsv1.Deployment](t, theirs, key).Spec.Selector
				if got.String() != want.String() {
					t.Errorf("%v: selector = %v, want %v", args, got, want)
				}
			}
		}
	}
}

func TestMissingPermissionsAreNamed(t *testing.T) {
	namespace := newNamespace(t)
	deployment := install(t, chartDir, namespace, "--set=envs.ROBOTLB_HCLOUD_TOKEN="+token)
	role, err := admin.RbacV1().ClusterRoles().Get(t.Context(), deployment.Name+"-cr", metav1.GetOptions{})
	check(t, err)
	for i, rule := range role.Rules {
		if slices.Contains(rule.Resources, "endpointslices") {
			role.Rules[i].Verbs = []string{"list"}
		}
	}
	_, err = admin.RbacV1().ClusterRoles().Update(t.Context(), role, metav1.UpdateOptions{})
	check(t, err)
	check(t, admin.RbacV1().RoleBindings(namespace).Delete(t.Context(), deployment.Name+"-leader-election", metav1.DeleteOptions{}))

	robotlb := startPod(t, deployment, newProject(t, token))
	if code := robotlb.exitCode(); code != 1 {
		t.Errorf("exit code = %d, want 1", code)
	}
	wantText(t, robotlb.logs(), "watch endpointslices.discovery.k8s.io", "create leases.coordination.k8s.io in namespace "+namespace)
	if strings.Contains(robotlb.logs(), "list endpointslices") {
		t.Error("a right that was granted is reported missing")
	}
}

func TestChartGrantsOnlyWhatRobotlbAsksFor(t *testing.T) {
	deployment := install(t, chartDir, newNamespace(t), "--set=rbac.create=false,envs.ROBOTLB_HCLOUD_TOKEN="+token)
	robotlb := startPod(t, deployment, newProject(t, token))
	robotlb.exitCode()

	all := render(t, withToken)
	for _, rule := range slices.Concat(
		object[rbacv1.ClusterRole](t, all, "ClusterRole/robotlb-cr").Rules,
		object[rbacv1.Role](t, all, "Role/robotlb-leader-election").Rules,
	) {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				right := strings.TrimSuffix(verb+" "+resource+"."+rule.APIGroups[0], ".")
				if len(rule.ResourceNames) > 0 {
					right += "/"
				} else {
					right = regexp.QuoteMeta(right) + "[,.]? "
				}
				if !regexp.MustCompile(right).MatchString(robotlb.logs()) {
					t.Errorf("the chart grants %s on %s, which robotlb does not ask for", verb, resource)
				}
			}
		}
	}
}

// serveOneLife takes a Service from creation through a change of nodes to deletion.
func serveOneLife(t *testing.T, deployment *appsv1.Deployment, token string) {
	t.Helper()
	hetzner := newProject(t, token)
	addNode(t, "203.0.113.1")
	robotlb := startPod(t, deployment, hetzner).waitReady()

	namespace := addService(t)
	ingress := waitForCondition(t, namespace, metav1.ConditionTrue).Status.LoadBalancer.Ingress
	balancers := hetzner.Balancers()
	if len(balancers) != 1 || len(ingress) != 1 || ingress[0].IP != balancers[0].IPv4.Addr.String() {
		t.Fatalf("the Service shows %v, Hetzner has %v", ingress, balancers)
	}
	eventually(t, "the Service has an event", func() bool {
		events, err := admin.EventsV1().Events(namespace).List(t.Context(), metav1.ListOptions{})
		return err == nil && len(events.Items) > 0
	})

	addNode(t, "203.0.113.2")
	eventually(t, "both nodes are targets", func() bool {
		balancer, _ := hetzner.Balancer(balancers[0].ID)
		return slices.Equal(balancer.TargetIPs(), []string{"203.0.113.1", "203.0.113.2"})
	})

	check(t, admin.CoreV1().Services(namespace).Delete(t.Context(), "web", metav1.DeleteOptions{}))
	eventually(t, "the Service is gone", func() bool {
		_, err := admin.CoreV1().Services(namespace).Get(t.Context(), "web", metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
	if left := hetzner.Balancers(); len(left) != 0 {
		t.Errorf("Hetzner still has %v", left)
	}

	robotlb.signal(syscall.SIGTERM)
	if code := robotlb.exitCode(); code != 0 {
		t.Errorf("exit code = %d, want 0", code)
	}
	// A refused event or watch stops nothing, and shows only here.
	if logs := robotlb.logs(); strings.Contains(logs, "forbidden") || strings.Contains(logs, token) {
		t.Error("the log shows a refusal or the token")
	}
}

func createToken(t *testing.T, namespace, token string) {
	t.Helper()
	run(t, "kubectl", "create", "secret", "generic", "robotlb-token", "-n", namespace, "--from-literal=token="+token)
}

// wantAdmitted asks the API server whether the Deployment's Pod may run at the restricted level.
func wantAdmitted(t *testing.T, deployment *appsv1.Deployment) {
	t.Helper()
	_, err := admin.CoreV1().Pods(newNamespace(t)).Create(t.Context(),
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "robotlb"}, Spec: deployment.Spec.Template.Spec},
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	check(t, err)
}

func wantLeastPrivilege(t *testing.T, deployment *appsv1.Deployment) {
	t.Helper()
	wantAdmitted(t, deployment)
	own := deployment.Namespace
	for _, right := range []authorizationv1.ResourceAttributes{
		{Verb: "get", Resource: "secrets", Namespace: own},
		{Verb: "list", Resource: "pods", Namespace: own},
		{Verb: "delete", Resource: "services", Namespace: own},
		{Verb: "patch", Resource: "nodes"},
		{Verb: "create", Group: "coordination.k8s.io", Resource: "leases", Namespace: "kube-system"},
		{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: own, Name: "another"},
	} {
		if allowed(t, deployment, right) {
			t.Errorf("robotlb may %s %s", right.Verb, right.Resource)
		}
	}
}

func allowed(t *testing.T, deployment *appsv1.Deployment, right authorizationv1.ResourceAttributes) bool {
	t.Helper()
	review, err := admin.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + deployment.Namespace + ":" + deployment.Spec.Template.Spec.ServiceAccountName,
			ResourceAttributes: &right,
		},
	}, metav1.CreateOptions{})
	check(t, err)
	return review.Status.Allowed
}
