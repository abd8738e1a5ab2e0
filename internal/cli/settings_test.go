package cli

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// create makes an object that goes when the test ends. Namespaces stay, since nothing would finish their deletion.
func (w *world) create(object client.Object) {
	w.Helper()
	if namespace := object.GetNamespace(); namespace != "" {
		w.must(client.IgnoreAlreadyExists(w.admin.Create(w.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})))
	}
	w.must(w.admin.Create(w.Context(), object))
	w.Cleanup(func() { w.must(w.admin.Delete(context.Background(), object)) })
}

// grant gives the service account namespace/name one permission, in one namespace or, for "", in all.
func (w *world) grant(account, in, verb, group, resource string) {
	w.Helper()
	key, _ := parseKey(account, "")
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"},
		Rules:      []rbacv1.PolicyRule{{Verbs: []string{verb}, APIGroups: []string{group}, Resources: []string{resource}}},
	}
	w.create(role)
	meta, ref := metav1.ObjectMeta{Namespace: in, Name: role.Name}, rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name}
	subjects := []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: key.Namespace, Name: key.Name}}
	if in == "" {
		w.create(&rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects})
	} else {
		w.create(&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects})
	}
	resource, subresource, _ := strings.Cut(resource, "/")
	w.eventually("the permission is in force", func() bool {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + key.Namespace + ":" + key.Name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: in, Verb: verb, Group: group, Resource: resource, Subresource: subresource},
		}}
		w.must(w.admin.Create(w.Context(), review))
		return review.Status.Allowed
	})
}

// lookAlike makes the Deployment namespace/robotlb, whose container and volumes are in YAML's flow style.
func (w *world) lookAlike(namespace, container, volumes string) *appsv1.Deployment {
	w.Helper()
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "robotlb"}}
	w.must(yaml.UnmarshalStrict([]byte(`{selector: {matchLabels: {app: lb}}, template: {metadata: {labels: {app: lb}}, spec: {
		volumes: [`+volumes+`], containers: [{name: proxy, image: envoy}, {name: main, image: "example.com:5000/robotlb:1", `+container+`}]}}}`), &d.Spec))
	w.create(d)
	return d
}

// deploy is lookAlike with the permission that marks the operator.
func (w *world) deploy(namespace, container, volumes string) *appsv1.Deployment {
	w.Helper()
	w.grant(namespace+"/default", "", "patch", "", "services/status")
	return w.lookAlike(namespace, container, volumes)
}

func (w *world) addConfigMap(namespace, name string, data map[string]string) {
	w.Helper()
	w.create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: data})
}

func (w *world) asAdmin(args ...string) result {
	w.Helper()
	return w.run(append(args, "--kubeconfig", w.plane.Kubeconfig)...)
}

const inFalkenstein = "env: [{name: ROBOTLB_DEFAULT_LB_LOCATION, value: fsn1}]"

func TestAHealthyBalancerIsReadyWithTheDeploymentsSettings(t *testing.T) {
	w := newWorld(t)
	w.addNetwork(hetznersim.RobotNetwork("robot"))
	w.addService("web")
	laptop := w.env
	w.env = append(slices.Clone(laptop), "ROBOTLB_DEFAULT_NETWORK=robot", "ROBOTLB_DEFAULT_GRACEFUL=true")
	w.operate()
	w.env = laptop
	w.asAdmin("status").expect(t, exitOK, "Pending", "Settings: from flags and variables only, since no Deployment runs the operator.")

	w.deploy("lb", "args: [run, --default-graceful], env: [{name: ROBOTLB_DEFAULT_NETWORK, value: robot}]", "")
	w.asAdmin("status").expect(t, exitOK, "Ready", "Settings: from Deployment lb/robotlb.\n").lacks(t, "Pending", "warning")
	w.asAdmin("plan", "--detailed-exitcode").expect(t, exitOK, "Settings: from Deployment lb/robotlb.")
	w.asAdmin("status", "--local-settings").expect(t, exitOK, "Pending", "since --local-settings is given")
	got := w.plan("--kubeconfig", w.plane.Kubeconfig, "--default-graceful=false").Settings
	if got.Source != sourceDeployment || got.Deployment != "lb/robotlb" ||
		!slices.Equal(got.Taken, []string{"ROBOTLB_DEFAULT_NETWORK"}) || !slices.Equal(got.Overridden, []string{"ROBOTLB_DEFAULT_GRACEFUL"}) {
		t.Errorf("got %+v", got)
	}
}

func TestEachWayToGiveTheOperatorASetting(t *testing.T) {
	const location = "name: ROBOTLB_DEFAULT_LB_LOCATION, "
	for name, c := range map[string]struct {
		container string
		want      []string
	}{
		"command":              {"command: [/robotlb, --default-lb-location, fsn1]", []string{"in fsn1"}},
		"run":                  {"command: [/robotlb], args: [run, --default-lb-location, fsn1]", []string{"in fsn1"}},
		"a flag before run":    {"args: [--default-lb-location, fsn1, run]", []string{"in fsn1"}},
		"a flag beats env":     {"args: [--default-lb-location=nbg1], " + inFalkenstein, []string{"in nbg1"}},
		"valueFrom":            {"env: [{" + location + "valueFrom: {configMapKeyRef: {name: settings, key: DEFAULT_LB_LOCATION}}}]", []string{"in nbg1"}},
		"envFrom":              {"envFrom: [{prefix: ROBOTLB_, configMapRef: {name: settings}}]", []string{"in nbg1"}},
		"env beats envFrom":    {"envFrom: [{prefix: ROBOTLB_, configMapRef: {name: settings}}], " + inFalkenstein, []string{"in fsn1"}},
		"references":           {`args: ["--default-lb-location=$(B)"], env: [{name: A, value: fsn}, {name: B, value: "$(A)1"}]`, []string{"in fsn1"}},
		"optional and missing": {"envFrom: [{configMapRef: {name: gone, optional: true}}], env: [{" + location + "valueFrom: {configMapKeyRef: {name: settings, key: x, optional: true}}}]", []string{"in hel1"}},
		"a needless Secret":    {"env: [{name: HCLOUD_NETWORK, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: ROBOTLB_HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}]", []string{"in hel1"}},
		"a missing key":        {"env: [{" + location + "valueFrom: {configMapKeyRef: {name: settings, key: x}}}]", []string{"in hel1", "lacks the key x"}},
		"a missing ConfigMap":  {"envFrom: [{configMapRef: {name: gone}}]", []string{"in hel1", "ConfigMap gone, which does not exist"}},
		"a Secret's key":       {`args: ["--default-lb-location=$(A)"], env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]`, []string{"in hel1", "Its ROBOTLB_DEFAULT_LB_LOCATION comes from Secret s"}},
		"a whole Secret":       {"envFrom: [{secretRef: {name: s}}]", []string{"in hel1", "variables from Secret s, which is never read"}},
		"a later version":      {"args: [--new-flag=x, --default-lb-location=fsn1], env: [{name: ROBOTLB_NOVELTY, value: x}]", []string{"in fsn1", "a flag that this version", "ROBOTLB_NOVELTY"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addService("web")
			w.addConfigMap("lb", "settings", map[string]string{"DEFAULT_LB_LOCATION": "nbg1"})
			w.create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "lb", Name: "s"}, StringData: map[string]string{"k": "fsn1", "ROBOTLB_DEFAULT_LB_LOCATION": "fsn1"}})
			w.lookAlike("lb", c.container, "")
			if r := w.asAdmin("plan", "--settings-from=lb/robotlb").expect(t, exitOK, c.want...); len(c.want) == 1 {
				r.lacks(t, "warning")
			}
		})
	}
}

func TestLocalSettingsBeatTheDeployments(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	w.deploy("lb", "args: [--default-lb-location=fsn1, --default-lb-retries=many]", "")
	w.asAdmin("plan").expect(t, exitError, "Deployment lb/robotlb", "ROBOTLB_DEFAULT_LB_RETRIES", "--local-settings")
	w.env = append(w.env, "ROBOTLB_DEFAULT_LB_RETRIES=2")
	w.asAdmin("plan").expect(t, exitOK, "in fsn1", "overridden here: ROBOTLB_DEFAULT_LB_RETRIES.")
	w.asAdmin("plan", "--default-lb-location=nbg1").expect(t, exitOK, "in nbg1")
	w.asAdmin("plan", "--default-lb-location=").expect(t, exitOK, "in hel1")
}

func TestTheDeploymentChoosesNoTokenEndpointOrLocalFile(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request went to the Deployment's endpoint") }))
	defer other.Close()
	tokenFile, policyFile := filepath.Join(t.TempDir(), "token"), filepath.Join(t.TempDir(), "policy.yaml")
	w.must(os.WriteFile(tokenFile, []byte("wrong"), 0o600))
	w.must(os.WriteFile(policyFile, []byte("rules: [{namespaces: [shop], maxBalancers: 0}]"), 0o600))
	w.deploy("lb", `args: [-t, `+hetznersim.DefaultToken+`, "--hcloud-endpoint=`+other.URL+`", "--hcloud-token-file=`+tokenFile+`", "--policy-file=`+policyFile+`", --kubeconfig=none]`, "")

	w.asAdmin("plan").expect(t, exitOK, "shop/web: create", "which no ConfigMap holds").lacks(t, hetznersim.DefaultToken, "PolicyDenied")
	w.env = w.env[:1]
	w.asAdmin("plan").expect(t, exitError, "ROBOTLB_HCLOUD_TOKEN (--hcloud-token) is not set")
}

func TestThePolicyComesFromItsConfigMap(t *testing.T) {
	const file = "env: [{name: ROBOTLB_POLICY_FILE, value: /etc/lb/p.yaml}], "
	for name, c := range map[string]struct{ mounts, volumes string }{
		"directory":    {"{name: v, mountPath: /etc/lb/}", "{name: v, configMap: {name: policy}}"},
		"items":        {"{name: v, mountPath: /etc}", "{name: v, configMap: {name: policy, items: [{key: p.yaml, path: lb/p.yaml}]}}"},
		"subPath":      {"{name: v, mountPath: /etc/lb/p.yaml, subPath: p.yaml}", "{name: v, configMap: {name: policy}}"},
		"projected":    {"{name: v, mountPath: /etc/lb}", "{name: v, projected: {sources: [{secret: {name: s}}, {configMap: {name: policy}}]}}"},
		"nested mount": {"{name: v, mountPath: /etc/lb}, {name: e, mountPath: /etc}, {name: e, mountPath: /etc/lb/p}", "{name: v, configMap: {name: policy}}, {name: e, emptyDir: {}}"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addService("web", fixtures.Annotations("balancer-type", "lb21"))
			w.addConfigMap("lb", "policy", map[string]string{"p.yaml": "rules: [{namespaces: [shop], types: [lb11]}]"})
			w.deploy("lb", file+"volumeMounts: ["+c.mounts+"]", c.volumes)
			w.asAdmin("plan").expect(t, exitError, "error PolicyDenied", "with the policy in ConfigMap policy")
			w.setPolicy("rules: []")
			w.asAdmin("plan").expect(t, exitOK, "overridden here: ROBOTLB_POLICY_FILE")
		})
	}
}

func TestAUserWhoMayReadOnlySomeOfTheSettings(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	w.addConfigMap("robotlb", "policy", map[string]string{"p.yaml": "rules: [{namespaceSelector: {matchLabels: {plan: free}}, types: [lb11]}]"})
	w.deploy("robotlb", "args: [--policy-file=/etc/p.yaml], volumeMounts: [{name: v, mountPath: /etc}], "+inFalkenstein, "{name: v, configMap: {name: policy}}")
	w.run("plan").expect(t, exitOK, "in hel1", "you may not list Deployments")
	w.run("plan", "--settings-from=robotlb/robotlb").expect(t, exitError, "cannot read Deployment robotlb/robotlb", "forbidden")

	w.grant("shop/reader", "robotlb", "get", "apps", "deployments")
	w.run("plan").expect(t, exitOK, "in fsn1", "ConfigMap policy, which you may not get").lacks(t, "confirm")
	w.grant("shop/reader", "robotlb", "get", "", "configmaps")
	w.run("plan").expect(t, exitOK, "in fsn1", "with the policy in ConfigMap policy", "you may not list Namespaces")
}

func TestALookAlikeIsNotTakenForTheOperator(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	w.grant("shop/reader", "", "list", "apps", "deployments")
	w.grant("a-tenant/default", "a-tenant", "patch", "", "services/status")
	w.lookAlike("a-tenant", "args: [--default-lb-location=nbg1]", "")
	w.asAdmin("plan").expect(t, exitOK, "in hel1", "lack the operator's RBAC permissions: a-tenant/robotlb")
	w.run("plan").expect(t, exitOK, "confirm that with --settings-from a-tenant/robotlb")

	w.deploy("lb", inFalkenstein, "")
	w.asAdmin("plan").expect(t, exitOK, "in fsn1").lacks(t, "a-tenant")
	w.run("plan").expect(t, exitOK, "in hel1", "several Deployments", "a-tenant/robotlb", "lb/robotlb")
}

func TestSeveralOperators(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	w.deploy("lb", inFalkenstein, "")
	w.deploy("report", "args: [status]", "")
	old := w.deploy("old", "args: [--default-lb-location=nbg1]", "")
	w.asAdmin("plan").expect(t, exitOK, "in hel1", "lb/robotlb", "old/robotlb", "--settings-from").lacks(t, "report/")
	w.asAdmin("plan", "--settings-from=report/robotlb").expect(t, exitError, "no container of Deployment report/robotlb runs")

	old.Spec.Replicas = new(int32(0))
	w.must(w.admin.Update(t.Context(), old))
	w.asAdmin("plan").expect(t, exitOK, "in fsn1")
	w.asAdmin("plan", "--settings-from=old/robotlb").expect(t, exitOK, "in nbg1", "scaled to 0")
}

func TestADeploymentWhoseSettingsMayNotBeAtWork(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	d := w.deploy("lb", inFalkenstein, "")
	report := func(status appsv1.DeploymentStatus) result {
		status.ObservedGeneration, status.ReadyReplicas = d.Generation, status.AvailableReplicas
		d.Status = status
		w.must(w.admin.Status().Update(t.Context(), d))
		return w.asAdmin("plan").expect(t, exitOK, "in fsn1")
	}
	report(appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1}).expect(t, exitOK, "no available Pod")
	report(appsv1.DeploymentStatus{Replicas: 2, UpdatedReplicas: 1, AvailableReplicas: 1}).expect(t, exitOK, "rollout is unfinished")
	report(appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1}).lacks(t, "warning")
}

func TestAnInvalidPolicyInTheClusterStopsNoCommand(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	w.addConfigMap("lb", "policy", map[string]string{"p.yaml": "rules: nonsense"})
	w.deploy("lb", "args: [--policy-file=/etc/p.yaml], volumeMounts: [{name: v, mountPath: /etc}]", "{name: v, configMap: {name: policy}}")
	for _, args := range [][]string{{"plan"}, {"status"}, {"status", "shop/web"}} {
		w.asAdmin(args...).expect(t, exitOK, "shop/web", "Its policy in ConfigMap policy is invalid")
	}
}

func TestInAPodNothingIsSaidOfSettings(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	w.deploy("lb", inFalkenstein, "")
	w.env = append(w.env, "KUBERNETES_SERVICE_HOST=127.0.0.1")
	w.run("plan").expect(t, exitOK, "in hel1").lacks(t, "Settings")
	// Another Pod, such as a CI job's, is like a laptop.
	w.asAdmin("plan").expect(t, exitOK, "in fsn1")
	w.env = append(w.env, "ROBOTLB_LEADER_ELECTION_NAMESPACE=other")
	w.asAdmin("plan").expect(t, exitOK, "in hel1").lacks(t, "Settings")
}

func TestMistakesInTheFlagsForSettings(t *testing.T) {
	for args, want := range map[string]string{
		"status --settings-from robotlb":                  "must be the NAMESPACE/NAME",
		"status --settings-from a/b --local-settings":     "give only one",
		"plan --settings-from a/b --offline --filename -": "give only one",
	} {
		execute(t.Context(), nil, "", strings.Fields(args)...).expect(t, exitError, want)
	}
}
