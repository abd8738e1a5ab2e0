package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/annotation"
	"robotlb/internal/testing/fixtures"
)

const (
	// namespace holds the Services that have a balancer each.
	namespace       = "bench"
	otherNamespaces = 50
)

// inParallel is for setting up. What is measured goes one object at a time, as kubectl does.
func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func otherNamespace(i int) string { return fmt.Sprint("team-", i%otherNamespaces) }

// fill creates all that is in the cluster before the first LoadBalancer.
func (w *world) fill(ctx context.Context) error {
	namespaces := w.size.namespaces()
	for i := range min(w.size.others, otherNamespaces) {
		namespaces = append(namespaces, otherNamespace(i))
	}
	for _, name := range namespaces {
		if err := w.cluster.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
			return err
		}
	}
	for range poolSize {
		if err := w.addNode(ctx); err != nil {
			return err
		}
	}
	w.nextNode = w.size.nodes
	err := inParallel(ctx, w.size.nodes-poolSize, func(ctx context.Context, i int) error {
		return w.cluster.Create(ctx, newNode(poolSize+i, "workers"))
	})
	if err != nil {
		return err
	}
	return inParallel(ctx, w.size.others, func(ctx context.Context, i int) error {
		service, err := newService(otherNamespace(i), fmt.Sprintf("workload-%04d", i), corev1.ServiceTypeClusterIP)
		if err != nil {
			return err
		}
		if err := w.cluster.Create(ctx, service); err != nil {
			return err
		}
		return w.cluster.Create(ctx, newSlice(service, i, w.size.nodes))
	})
}

// addNode adds a node to the pool.
func (w *world) addNode(ctx context.Context) error {
	node := newNode(w.nextNode, edgePool)
	w.pool = append(w.pool, w.nextNode)
	w.nextNode++
	return w.cluster.Create(ctx, node)
}

// removeNode deletes the pool's newest node.
func (w *world) removeNode(ctx context.Context) error {
	last := len(w.pool) - 1
	node := nodeNamed(w.pool[last])
	w.pool = w.pool[:last]
	return w.cluster.Delete(ctx, node)
}

func nodeIPs(nodes []int) []string {
	var addresses []string
	for _, node := range nodes {
		addresses = append(addresses, nodeIP(node))
	}
	slices.Sort(addresses)
	return addresses
}

func nodeNamed(i int) *corev1.Node { return fixtures.Node(nodeName(i)) }

func serviceNamed(i int) *corev1.Service {
	return fixtures.Service(namespace, fmt.Sprintf("web-%03d", i))
}

// service returns the i-th Service of type LoadBalancer.
func (w *world) service(i int) (*corev1.Service, error) {
	if w.size.shared {
		return newMember(i)
	}
	if w.size.grouped {
		return w.newOfMany(i)
	}
	service, err := newService(namespace, serviceNamed(i).Name, corev1.ServiceTypeLoadBalancer)
	if w.size.nodes > poolSize && !w.crowded {
		service.Annotations[annotation.NodeSelector.Key()] = poolLabel + "=" + edgePool
	}
	return service, err
}

func (w *world) createService(ctx context.Context) error {
	service, err := w.service(w.services)
	if err != nil {
		return err
	}
	w.services++
	return w.cluster.Create(ctx, service)
}

func (w *world) createServices(ctx context.Context) error {
	for w.services < w.size.services {
		if err := w.createService(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) deleteServices(ctx context.Context) error {
	for ; w.services > 0; w.services-- {
		service, err := w.service(w.services - 1)
		if err != nil {
			return err
		}
		if err := w.cluster.Delete(ctx, service); err != nil {
			return err
		}
	}
	return nil
}

// patch applies a JSON merge patch.
func (w *world) patch(ctx context.Context, object client.Object, format string, args ...any) error {
	return w.cluster.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))
}

// report does what a kubelet does every few minutes, or the node controller when the kubelet has stopped.
func (w *world) report(ctx context.Context, node int, ready corev1.ConditionStatus, at time.Time) error {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q,"lastHeartbeatTime":%q}]}}`, ready, at.UTC().Format(time.RFC3339))
	return w.cluster.Status().Patch(ctx, nodeNamed(node), client.RawPatch(types.StrategicMergePatchType, patch))
}
