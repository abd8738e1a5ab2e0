package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"robotlb/internal/testing/traffic/cluster"
)

// traefikValues are the values of Traefik's chart that traefikManifests has the effect of. The manual may use no others.
type traefikValues struct {
	Deployment struct {
		Replicas, MinReadySeconds int
		Lifecycle                 *corev1.Lifecycle
	}
	PodDisruptionBudget struct {
		Enabled        bool
		MaxUnavailable int
	}
	Service struct {
		Annotations map[string]string
		Spec        struct{ LoadBalancerClass, ExternalTrafficPolicy string }
	}
	Ports map[string]struct {
		ProxyProtocol struct{ TrustedIPs []string }
	}
}

// traefikManifests stand in for Traefik's chart, which the sandbox cannot fetch. Its routes come from a file, not from Ingresses.
var traefikManifests = template.Must(template.New("").Funcs(template.FuncMap{"json": toJSON, "join": strings.Join}).Parse(`
apiVersion: v1
kind: ConfigMap
metadata: {name: traefik}
data:
  routes.yaml: |
    http:
      routers: {all: {rule: 'PathPrefix("/")', service: web, entryPoints: [web]}}
      services: {web: {loadBalancer: {servers: [{url: "http://{{.Backend}}:8080"}]}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: traefik}
spec:
  replicas: {{.Deployment.Replicas}}
  minReadySeconds: {{.Deployment.MinReadySeconds}}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector: {matchLabels: {app: traefik}}
  template:
    metadata: {labels: {app: traefik}}
    spec:
      terminationGracePeriodSeconds: 60
      nodeSelector: {kubernetes.io/hostname: {{.Node}}}
      containers:
        - name: traefik
          image: ` + traefikImage + `
          args:
            - --global.checkNewVersion=false
            - --global.sendAnonymousUsage=false
            - --ping
            - --providers.file.filename=/config/routes.yaml
            - --entryPoints.web.address=:8000
            - --entryPoints.websecure.address=:8443
            {{- range $name, $port := .Ports}}
            - --entryPoints.{{$name}}.proxyProtocol.trustedIPs={{join $port.ProxyProtocol.TrustedIPs ","}}
            {{- end}}
          readinessProbe: {httpGet: {path: /ping, port: 8080}, periodSeconds: 2, timeoutSeconds: 2}
          lifecycle: {{json .Deployment.Lifecycle}}
          resources: {requests: {cpu: 200m}}
          volumeMounts: [{name: config, mountPath: /config}]
      volumes: [{name: config, configMap: {name: traefik}}]
{{- if .PodDisruptionBudget.Enabled}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: traefik}
spec: {maxUnavailable: {{.PodDisruptionBudget.MaxUnavailable}}, selector: {matchLabels: {app: traefik}}}
{{- end}}
---
apiVersion: v1
kind: Service
metadata: {name: traefik, annotations: {{json .Service.Annotations}}}
spec:
  type: LoadBalancer
  loadBalancerClass: {{.Service.Spec.LoadBalancerClass}}
  externalTrafficPolicy: {{.Service.Spec.ExternalTrafficPolicy}}
  selector: {app: traefik}
  ports: [{name: web, port: 80, targetPort: 8000}, {name: websecure, port: 443, targetPort: 8443}]
`))

func toJSON(value any) (string, error) {
	encoded, err := json.Marshal(value)
	return string(encoded), err
}

// deployTraefik applies the manual's values with all Pods on one node, and waits until they run there and nowhere else.
func (w *world) deployTraefik(ctx context.Context, node int) error {
	backend, err := w.awaitPods(ctx, metav1.NamespaceDefault, "app=web", 1, func(corev1.Pod) bool { return true })
	if err != nil {
		return err
	}
	data := struct {
		traefikValues
		Backend, Node string
	}{Backend: backend[0].Status.PodIP, Node: cluster.NodeName(node)}
	for _, heading := range []string{"PROXY protocol", "Rollouts"} {
		values, err := w.example("docs/ingress.md", heading, "# Values for the traefik chart")
		if err != nil {
			return err
		}
		if err := yaml.UnmarshalStrict([]byte(values), &data.traefikValues); err != nil {
			return fmt.Errorf("docs/ingress.md has values for Traefik that this test does not apply: %w", err)
		}
	}
	var manifests strings.Builder
	if err := traefikManifests.Execute(&manifests, data); err != nil {
		return err
	}
	if err := w.apply(ctx, manifests.String()); err != nil {
		return err
	}
	_, err = w.awaitPods(ctx, metav1.NamespaceDefault, "app=traefik", data.Deployment.Replicas, func(pod corev1.Pod) bool { return pod.Spec.NodeName == data.Node })
	return err
}

// moveTraefik is the hardest rolling update, because all traffic has to change nodes.
func (w *world) moveTraefik(ctx context.Context) error { return w.deployTraefik(ctx, 2) }
