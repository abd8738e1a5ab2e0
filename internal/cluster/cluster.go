// Package cluster connects to Kubernetes, for the operator and the commands alike.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const requestTimeout = 30 * time.Second

// Config returns the REST configuration for the cluster.
func Config(source clientcmd.ClientConfig) (*rest.Config, error) {
	config, err := source.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes cluster is configured: set KUBECONFIG or --kubeconfig, or run in a Pod with a service account token")
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig (KUBECONFIG, --kubeconfig, --context) cannot be used: %w", err)
	}
	// Disable client-side rate limiting, and rely on the API server's priority and fairness.
	config.QPS = -1
	return config, nil
}

// Mapper is a static mapper for the few kinds that robotlb uses, which avoids discovery requests.
func Mapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Service"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Node"), meta.RESTScopeRoot)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Event"), meta.RESTScopeNamespace)
	for _, workload := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		mapper.Add(appsv1.SchemeGroupVersion.WithKind(workload), meta.RESTScopeNamespace)
	}
	mapper.Add(discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice"), meta.RESTScopeNamespace)
	mapper.Add(eventsv1.SchemeGroupVersion.WithKind("Event"), meta.RESTScopeNamespace)
	mapper.Add(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), meta.RESTScopeRoot)
	return mapper
}

// NewClient returns a client with no cache, and a timeout on every request.
func NewClient(config *rest.Config) (client.Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	// The warnings are about the user's Service, and would be logged at each write.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	direct, err := client.New(config, client.Options{Scheme: scheme.Scheme, Mapper: Mapper(), FieldOwner: "robotlb"})
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig (KUBECONFIG, --kubeconfig, --context) cannot be used: %w", err)
	}
	return direct, nil
}

// ID returns what identifies the cluster in Hetzner's labels: the UID of its kube-system namespace.
func ID(ctx context.Context, reader client.Reader) (string, error) {
	var namespace corev1.Namespace
	if err := reader.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &namespace); err != nil {
		return "", fmt.Errorf("cannot read the kube-system namespace, whose UID identifies the cluster: %w", err)
	}
	return string(namespace.UID), nil
}
