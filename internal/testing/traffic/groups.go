package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/cluster"
)

type groupName string

const (
	changes         groupName = "changes"
	rollouts        groupName = "rollouts"
	operatorStopped groupName = "operator-stopped"
	nodeJoins       groupName = "node-joins"
	nodeDrains      groupName = "node-drains"
	nodeDies        groupName = "node-dies"
	sharedBalancers groupName = "shared-balancers"
)

// group is a set of cases that can share a cluster.
type group struct {
	name groupName
	// before and after do what affects all Services, around each case's own act.
	before, after func(*world, context.Context) error
}

// The slowest groups come first, and those with the most traffic are apart.
var groups = []group{
	{name: changes},
	{name: operatorStopped, before: (*world).stopOperator, after: (*world).restartOperator},
	{name: nodeDies, before: (*world).killNode},
	{name: nodeDrains, before: (*world).scaleDown},
	{name: rollouts},
	{name: nodeJoins, before: (*world).addNode},
	{name: sharedBalancers},
}

const (
	// leavingNode is the node that dies or is drained.
	leavingNode = 1
	joiningNode = nodes + 1
	// bootTime is how long a joining node is NotReady, with no kube-proxy.
	bootTime = 15 * time.Second
	// drainTime is the time from the autoscaler's taint to the end of the server.
	drainTime       = 25 * time.Second
	autoscalerTaint = "ToBeDeletedByClusterAutoscaler"
)

func (w *world) stopOperator(context.Context) error {
	w.log.Info("stopping robotlb")
	return w.operator.Stop()
}

// restartOperator is part of the case, since a stopped operator's zero writes would show nothing.
func (w *world) restartOperator(ctx context.Context) error {
	if err := w.startOperator(ctx); err != nil {
		return err
	}
	return rig.Await(ctx, time.Minute, func() error {
		passes, err := w.operator.Reconciles(ctx)
		if err == nil && passes.Total() < len(w.trials) {
			return fmt.Errorf("robotlb has made %d reconciles for %d Services since its restart", passes.Total(), len(w.trials))
		}
		return err
	})
}

func (w *world) addNode(ctx context.Context) error { return w.AddNode(ctx, joiningNode, bootTime) }

func (w *world) killNode(context.Context) error {
	return w.Node(cluster.NodeName(leavingNode)).PowerOff()
}

// scaleDown does what the cluster autoscaler does: taint, evict, delete the server, delete the Node.
func (w *world) scaleDown(ctx context.Context) error {
	node := w.Node(cluster.NodeName(leavingNode))
	if err := node.Taint(ctx, autoscalerTaint); err != nil {
		return err
	}
	w.each(func(t *trial) error { return t.evict(ctx, node.Name) })
	if err := rig.Sleep(ctx, drainTime); err != nil {
		return err
	}
	return errors.Join(node.PowerOff(), w.Client.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{}))
}
