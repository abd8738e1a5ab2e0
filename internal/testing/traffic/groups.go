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
	changes          groupName = "changes"
	rollouts         groupName = "rollouts"
	operatorStopped  groupName = "operator-stopped"
	nodeJoins        groupName = "node-joins"
	nodeDrains       groupName = "node-drains"
	nodeReboots      groupName = "node-reboots"
	upgrades         groupName = "upgrades"
	nodeDies         groupName = "node-dies"
	sharedBalancers  groupName = "shared-balancers"
	moves            groupName = "moves"
	privateNodePorts groupName = "private-nodeports"
)

// group is a set of cases that can share a cluster.
type group struct {
	name groupName
	// nodePortAddresses is kube-proxy's --nodeport-addresses, or empty for all addresses.
	nodePortAddresses string
	// before and after do what affects all Services, around each case's own act.
	before, after func(*world, context.Context) error
}

// The slowest groups come first, and those with the most traffic are apart.
var groups = []group{
	{name: moves},
	{name: changes},
	{name: nodeDies, before: (*world).killNode},
	{name: upgrades, before: (*world).upgrade},
	{name: rollouts},
	{name: nodeReboots, before: (*world).drainAndReboot},
	{name: operatorStopped, before: (*world).stopOperator, after: (*world).restartOperator},
	{name: sharedBalancers},
	{name: nodeDrains, before: (*world).scaleDown},
	{name: nodeJoins, before: (*world).addNode},
	{name: privateNodePorts, nodePortAddresses: cluster.PrivateSubnet},
}

const (
	// leavingNode is the node that dies or is drained.
	leavingNode = 1
	joiningNode = nodes + 1
	// bootTime is how long a joining node is NotReady, with no kube-proxy, and how long a rebooting one is silent.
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
	if err := w.startOperator(ctx, w.binary); err != nil {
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

func (w *world) upgrade(ctx context.Context) error {
	if err := w.stopOperator(ctx); err != nil {
		return err
	}
	return w.startOperator(ctx, w.binary)
}

func (w *world) addNode(ctx context.Context) error { return w.AddNode(ctx, joiningNode, bootTime) }

func (w *world) killNode(context.Context) error {
	return w.Node(cluster.NodeName(leavingNode)).PowerOff()
}

// drainAndReboot does what kured does: cordon, evict, reboot as soon as the Pods are gone, uncordon.
func (w *world) drainAndReboot(ctx context.Context) error {
	node := w.Node(cluster.NodeName(leavingNode))
	if err := node.SetCordoned(ctx, true); err != nil {
		return err
	}
	w.each(func(t *trial) error { return errors.Join(t.evict(ctx, node.Name), t.awaitDrained(ctx)) })
	if err := node.Reboot(ctx, bootTime); err != nil {
		return err
	}
	return node.SetCordoned(ctx, false)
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
