package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"robotlb/internal/slicex"
)

func (w *world) uninstallWithoutBalancer(ctx context.Context) error {
	if _, err := w.kubectl(ctx, "delete service web "+timeoutFlag); err != nil {
		return err
	}
	if left := w.project.Balancers(); len(left) > 0 {
		return fmt.Errorf("the balancer %s has outlived its Service", left[0].Name)
	}
	if err := w.uninstall(ctx); err != nil {
		return err
	}
	manual, err := w.section("docs/install.md", "Uninstall")
	if err != nil {
		return err
	}
	// Kubernetes puts the last two into every namespace.
	expected := []string{"namespaces /robotlb", "configmaps robotlb/kube-root-ca.crt", "serviceaccounts robotlb/default"}
	for words, object := range map[string]string{
		"Secret `robotlb-token`": "secrets robotlb/robotlb-token", "Lease `robotlb-leader-election`": "leases robotlb/robotlb-leader-election",
	} {
		if strings.Contains(manual, words) {
			expected = append(expected, object)
		}
	}
	return w.awaitLeftovers(ctx, expected)
}

func (w *world) uninstallKeepingBalancer(ctx context.Context) error {
	if _, err := w.kubectl(ctx, "annotate service traefik robotlb/ignore=true"); err != nil {
		return err
	}
	err := await(ctx, func() error {
		service, err := w.Client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "traefik", metav1.GetOptions{})
		if err == nil && len(service.Finalizers) > 0 {
			return fmt.Errorf("the Service still has the finalizers %v", service.Finalizers)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := w.uninstall(ctx); err != nil {
		return err
	}
	if _, err := w.kubectl(ctx, "delete namespace robotlb "+timeoutFlag); err != nil {
		return err
	}
	return w.awaitLeftovers(ctx, nil)
}

func (w *world) uninstall(ctx context.Context) error {
	_, err := w.run(ctx, "helm", "uninstall", "robotlb", "-n", "robotlb")
	return err
}

// awaitLeftovers waits until the cluster has no new objects but these.
func (w *world) awaitLeftovers(ctx context.Context, expected []string) error {
	return awaitSlowly(ctx, func() error {
		now, err := w.objects(ctx)
		left := slicex.Filter(now, func(object string) bool {
			return !slices.Contains(w.before, object) && !slices.Contains(expected, object)
		})
		if len(left) > 0 {
			return fmt.Errorf("the manual does not say that these are left: %s", strings.Join(left, ", "))
		}
		return err
	})
}

// objects lists all objects of all kinds, as "RESOURCE NAMESPACE/NAME". It leaves out events, which expire, the test's
// own workloads and their cluster IPs, and the nodes' Leases, which can appear some seconds after a node is Ready.
func (w *world) objects(ctx context.Context) (objects []string, err error) {
	lists, err := w.Client.Discovery().ServerPreferredResources()
	if err != nil {
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(w.Config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	for resource := range resources {
		if resource.Resource == "events" || resource.Resource == "ipaddresses" {
			continue
		}
		list, err := client.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			if item.Namespace != metav1.NamespaceDefault && item.Namespace != corev1.NamespaceNodeLease {
				objects = append(objects, fmt.Sprintf("%s %s/%s", resource.Resource, item.Namespace, item.Name))
			}
		}
	}
	return objects, nil
}
