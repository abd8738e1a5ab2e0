package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/slicex"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/cluster"
	"robotlb/internal/testing/traffic/lbmodel"
)

func (t *trial) rollOut(ctx context.Context) error {
	if err := t.workload.update(ctx, t.world.Client, t.name); err != nil {
		return err
	}
	return t.awaitReplaced(ctx, t.original...)
}

func (t *trial) deleteOne(ctx context.Context) error {
	if err := t.world.Client.CoreV1().Pods(namespace).Delete(ctx, t.original[0].Name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return t.awaitReplaced(ctx, t.original[0])
}

func (t *trial) evict(ctx context.Context, node string) error {
	pod, found := podOn(t.original, node)
	if !found {
		return fmt.Errorf("there is no Pod to evict on %s", node)
	}
	return t.world.Client.CoreV1().Pods(namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}})
}

// awaitReplaced waits until the Pods, which must have served clients, are gone and others are ready.
// Those of a Deployment must be on other nodes.
func (t *trial) awaitReplaced(ctx context.Context, old ...corev1.Pod) error {
	return t.awaitPods(ctx, func(pods []corev1.Pod) error {
		for _, gone := range old {
			if pod, found := podOn(pods, gone.Spec.NodeName); found && (pod.UID == gone.UID || !t.workload.daemonSet) {
				return fmt.Errorf("%s is on %s", pod.Name, pod.Spec.NodeName)
			}
			if t.clients.Tally().Answers[gone.Name] == 0 {
				return fmt.Errorf("no request has reached %s", gone.Name)
			}
		}
		return allReady(pods, t.workload.size())
	})
}

// awaitNodeLoss waits until Kubernetes has noticed the dead node, since that is when robotlb may react.
func (t *trial) awaitNodeLoss(ctx context.Context) error {
	return t.awaitPods(ctx, func(pods []corev1.Pod) error {
		if pod, found := podOn(pods, cluster.NodeName(leavingNode)); !found || cluster.IsReady(pod) {
			return errors.New("the dead node has no Pod that is marked as not ready")
		}
		return nil
	})
}

func (t *trial) awaitDrained(ctx context.Context) error {
	evicted, _ := podOn(t.original, cluster.NodeName(leavingNode))
	return t.awaitReplaced(ctx, evicted)
}

func (t *trial) awaitScaleDown(ctx context.Context) error {
	if err := t.awaitDrained(ctx); err != nil {
		return err
	}
	return await(ctx, func() error {
		if _, listed := t.target(cluster.PrivateIP(leavingNode)); listed {
			return errors.New("the deleted node is still a target")
		}
		return nil
	})
}

// awaitJoin leaves robotlb the time to add the node, which it need not do.
func (t *trial) awaitJoin(ctx context.Context) error {
	if _, err := t.world.Client.CoreV1().Nodes().Get(ctx, cluster.NodeName(joiningNode), metav1.GetOptions{}); err != nil {
		return err
	}
	return rig.Sleep(ctx, actionDuration+5*time.Second)
}

func (t *trial) awaitJoinAndTraffic(ctx context.Context) error {
	return t.awaitTraffic(ctx, joiningNode)
}

func (t *trial) awaitReturn(ctx context.Context) error { return t.awaitTraffic(ctx, leavingNode) }

// awaitTraffic waits until a node is a healthy target that gets new connections.
func (t *trial) awaitTraffic(ctx context.Context, node int) error {
	before, _ := t.target(cluster.PrivateIP(node))
	return await(ctx, func() error {
		if target, _ := t.target(cluster.PrivateIP(node)); target.Status != hetznersim.Healthy || target.Connections == before.Connections {
			return fmt.Errorf("%s is no healthy target with traffic; the targets are %v", cluster.NodeName(node), t.balancer.Targets())
		}
		return nil
	})
}

func (t *trial) target(ip netip.Addr) (lbmodel.Target, bool) {
	return slicex.Find(t.balancer.Targets(), func(target lbmodel.Target) bool { return target.IP == ip })
}

func podOn(pods []corev1.Pod, node string) (corev1.Pod, bool) {
	return slicex.Find(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node })
}
