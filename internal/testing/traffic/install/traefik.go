package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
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
	TopologySpreadConstraints []corev1.TopologySpreadConstraint
	Service                   struct {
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
  selector: {matchLabels: {app.kubernetes.io/name: traefik}}
  template:
    metadata: {labels: {app.kubernetes.io/name: traefik}}
    spec:
      terminationGracePeriodSeconds: 60
      nodeSelector: {{json .NodeSelector}}
      topologySpreadConstraints: {{json .TopologySpreadConstraints}}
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
spec: {maxUnavailable: {{.PodDisruptionBudget.MaxUnavailable}}, selector: {matchLabels: {app.kubernetes.io/name: traefik}}}
{{- end}}
---
apiVersion: v1
kind: Service
metadata: {name: traefik, annotations: {{json .Service.Annotations}}}
spec:
  type: LoadBalancer
  loadBalancerClass: {{.Service.Spec.LoadBalancerClass}}
  externalTrafficPolicy: {{.Service.Spec.ExternalTrafficPolicy}}
  selector: {app.kubernetes.io/name: traefik}
  ports: [{name: web, port: 80, targetPort: 8000}, {name: websecure, port: 443, targetPort: 8443}]
`))

func toJSON(value any) (string, error) {
	encoded, err := json.Marshal(value)
	return string(encoded), err
}

// deployTraefik applies the manual's values, and returns the Pods once only those with this nodeSelector are left.
func (w *world) deployTraefik(ctx context.Context, nodeSelector map[string]string) ([]corev1.Pod, error) {
	backend, err := w.awaitPods(ctx, metav1.NamespaceDefault, "app=web", 1, func(corev1.Pod) bool { return true })
	if err != nil {
		return nil, err
	}
	data := struct {
		traefikValues
		Backend      string
		NodeSelector map[string]string
	}{Backend: backend[0].Status.PodIP, NodeSelector: nodeSelector}
	for _, heading := range []string{"PROXY protocol", "Rollouts"} {
		values, err := w.example("docs/ingress.md", heading, "# Values for the traefik chart")
		if err != nil {
			return nil, err
		}
		if err := yaml.UnmarshalStrict([]byte(values), &data.traefikValues); err != nil {
			return nil, fmt.Errorf("docs/ingress.md has values for Traefik that this test does not apply: %w", err)
		}
	}
	var manifests strings.Builder
	if err := traefikManifests.Execute(&manifests, data); err != nil {
		return nil, err
	}
	if err := w.apply(ctx, manifests.String()); err != nil {
		return nil, err
	}
	return w.awaitPods(ctx, metav1.NamespaceDefault, "app.kubernetes.io/name=traefik", data.Deployment.Replicas,
		func(pod corev1.Pod) bool { return maps.Equal(pod.Spec.NodeSelector, nodeSelector) })
}

// moveTraefik makes a rolling update that empties a node. If each node kept a Pod, the balancer would have nothing to do.
func (w *world) moveTraefik(ctx context.Context) error {
	_, err := w.deployTraefik(ctx, map[string]string{corev1.LabelHostname: cluster.NodeName(2)})
	return err
}
