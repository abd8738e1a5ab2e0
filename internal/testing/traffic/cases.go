package main

import (
	"context"
	"time"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/traffic/lbmodel"
	"robotlb/internal/testing/traffic/previous"
	"robotlb/internal/testing/traffic/web"
)

// testCase is a workload and something that happens to it.
type testCase struct {
	name, title string
	group       groupName
	workload    workload
	service     []fixtures.ServiceOption
	// sharing is set if the Service has a second one on its balancer.
	sharing *sharing
	// model has the switches that the case needs. Each case runs with and without TrafficBeforeCheck.
	model lbmodel.Behaviour
	// blocked closes the port on which kube-proxy answers the Service's health checks.
	blocked bool
	// createsService leaves it to the act to create the Service and to start the clients.
	createsService bool
	// act makes the change, and fails unless it really happened.
	act func(*trial, context.Context) error
	// goals has an entry for each mode in which the case runs.
	goals map[mode][]goal
}

var (
	oneReplica  = workload{replicas: 1}
	twoReplicas = workload{replicas: 2}
	proxied     = workload{replicas: 2, proxyProtocol: true}
	daemonSet   = workload{daemonSet: true}

	local        = []fixtures.ServiceOption{fixtures.Local}
	localProxy   = []fixtures.ServiceOption{fixtures.Local, fixtures.Annotations("lb-proxy-mode", "true")}
	clusterProxy = []fixtures.ServiceOption{fixtures.Annotations("lb-proxy-mode", "true")}
	public       = fixtures.Annotations("lb-network", "none")
	roundRobin   = fixtures.Annotations("lb-algorithm", "round-robin")

	headerInChecks = lbmodel.Behaviour{ChecksCarryProxyHeader: true}

	reported  []goal
	lossless  = []goal{failedAtMost(0), noCuts}
	untouched = []goal{failedAtMost(0), noCuts, noWrites}
)

// oneIntervalPerPod is what clients send in one 3 s check interval, for each of two Pods.
const oneIntervalPerPod = 2 * 3 * web.RequestsPerSecond

var cases = []testCase{
	{
		name: "rolling-update", title: "Rolling update of two replicas",
		group: rollouts, workload: twoReplicas, service: local, act: (*trial).rollOut,
		// The baseline's loss shows that the test can see loss.
		goals: map[mode][]goal{unset: untouched, off: {someFail}},
	},
	{
		// Least connections sends no short request to a target with many downloads, which can hide its failure.
		name: "round-robin", title: "The same with round robin",
		group: rollouts, workload: twoReplicas, act: (*trial).rollOut,
		service: []fixtures.ServiceOption{fixtures.Local, roundRobin},
		goals:   map[mode][]goal{unset: untouched},
	},
	{
		name: "one-replica", title: "Rolling update of one replica",
		group: rollouts, workload: oneReplica, service: local, act: (*trial).rollOut,
		goals: map[mode][]goal{unset: untouched},
	},
	{
		name: "daemonset", title: "Rolling update of a DaemonSet",
		group: rollouts, workload: daemonSet, service: local, act: (*trial).rollOut,
		goals: map[mode][]goal{unset: untouched},
	},
	{
		name: "operator-stopped", title: "Rolling update while robotlb is stopped",
		group: operatorStopped, workload: twoReplicas, service: local, act: (*trial).rollOut,
		goals: map[mode][]goal{unset: untouched},
	},
	{
		name: "join-local", title: "A node joins and gets no Pod",
		group: nodeJoins, workload: twoReplicas, service: local, act: (*trial).awaitJoin,
		goals: map[mode][]goal{unset: lossless},
	},
	{
		name: "join-daemonset", title: "A node joins and gets a Pod",
		group: nodeJoins, workload: daemonSet, service: local, act: (*trial).awaitJoinAndTraffic,
		goals: map[mode][]goal{unset: lossless},
	},
	{
		name: "join-cluster", title: "A node joins, under Cluster",
		group: nodeJoins, workload: twoReplicas, act: (*trial).awaitJoinAndTraffic,
		goals: map[mode][]goal{unset: lossless},
	},
	{
		name: "turn-off", title: "Graceful mode is turned off",
		group: changes, workload: twoReplicas, service: local, act: (*trial).turnOff,
		goals: map[mode][]goal{unset: lossless},
	},
	{
		name: "proxy", title: "Rolling update with PROXY protocol, if checks carry no header",
		group: rollouts, workload: proxied, service: localProxy, act: (*trial).rollOut,
		goals: map[mode][]goal{unset: untouched},
	},
	{
		name: "proxy-header", title: "The same if they do",
		group: rollouts, workload: proxied, service: localProxy, model: headerInChecks, act: (*trial).rollOut,
		goals: map[mode][]goal{unset: {failedAtMost(oneIntervalPerPod), noneAtRest, noCuts, noWrites}},
	},
	{
		name: "proxy-cluster", title: "Rolling update with PROXY protocol under Cluster, if checks carry the header",
		group: rollouts, workload: proxied, service: clusterProxy, model: headerInChecks, act: (*trial).rollOut,
		goals: map[mode][]goal{unset: untouched},
	},
	{
		name: "private-nodeports", title: "Rolling update with the nodePorts closed on the public addresses",
		group: privateNodePorts, workload: twoReplicas, service: local, act: (*trial).rollOutWithPrivateNodePorts,
		goals: map[mode][]goal{unset: untouched},
	},
	{
		name: "upgrade", title: "Upgrade from " + previous.Commit,
		group: upgrades, workload: twoReplicas, service: local, act: (*trial).awaitUpgrade,
		goals: map[mode][]goal{unset: lossless},
	},
	{
		name: "upgrade-blocked", title: "The same with the healthCheckNodePort blocked",
		group: upgrades, workload: twoReplicas, service: local, blocked: true, act: (*trial).awaitUpgrade,
		goals: map[mode][]goal{unset: lossless},
	},
	{
		name: "upgrade-proxy-header", title: "The same with PROXY protocol, if checks carry the header",
		group: upgrades, workload: proxied, service: localProxy, model: headerInChecks, act: (*trial).awaitUpgrade,
		goals: map[mode][]goal{unset: lossless},
	},
	{
		name: "upgrade-reset", title: "Upgrade, if changing a listener resets its targets' health",
		group: upgrades, workload: twoReplicas, service: local, act: (*trial).awaitUpgrade,
		model: lbmodel.Behaviour{ServiceChangeResetsHealth: true},
		goals: map[mode][]goal{unset: {failingAtMost(4 * time.Second), noCuts}},
	},
	{
		name: "upgrade-rollout", title: "Upgrade, then the first rolling update",
		group: upgrades, workload: twoReplicas, service: local, act: (*trial).upgradeAndRollOut,
		goals: map[mode][]goal{unset: reported},
	},
	{
		name: "new", title: "A new Service",
		group: changes, workload: twoReplicas, service: local, createsService: true, act: (*trial).createUnderLoad,
		goals: map[mode][]goal{unset: {noneAtRest}},
	},
	{
		name: "new-blocked", title: "The same with the healthCheckNodePort blocked",
		group: changes, workload: twoReplicas, service: local, createsService: true, blocked: true, act: (*trial).createUnderLoad,
		goals: map[mode][]goal{unset: {noneAtRest}},
	},
	{
		name: "node-dies", title: "A node with a Pod dies",
		group: nodeDies, workload: twoReplicas, service: local, act: (*trial).awaitNodeLoss,
		goals: map[mode][]goal{unset: {someFail, failingAtMost(10 * time.Second), onlyItsOwnCuts, noWrites}, off: {someFail}},
	},
	{
		name: "node-dies-cluster", title: "The same under Cluster",
		group: nodeDies, workload: twoReplicas, act: (*trial).awaitNodeLoss,
		goals: map[mode][]goal{on: {someFail, noOutage}, unset: {someFail}},
	},
	{
		name: "node-dies-blocked", title: "The same under Cluster, with port 10256 blocked",
		group: nodeDies, workload: twoReplicas, service: []fixtures.ServiceOption{public}, blocked: true, act: (*trial).awaitNodeLoss,
		goals: map[mode][]goal{on: {someFail}},
	},
	{
		name: "node-dies-proxy-cluster", title: "A node with a Pod dies under Cluster with PROXY protocol, if checks carry the header",
		group: nodeDies, workload: proxied, service: clusterProxy, model: headerInChecks, act: (*trial).awaitNodeLoss,
		goals: map[mode][]goal{unset: {someFail}},
	},
	{
		name: "reboot", title: "A node is drained and rebooted",
		group: nodeReboots, workload: twoReplicas, service: local, act: (*trial).awaitDrained,
		goals: map[mode][]goal{unset: untouched},
	},
	{
		name: "reboot-cluster", title: "The same under Cluster",
		group: nodeReboots, workload: twoReplicas, act: (*trial).awaitReturn,
		goals: map[mode][]goal{unset: {failedAtMost(0)}, on: {failedAtMost(0)}},
	},
	{
		name: "scale-down", title: "Scale-down under Cluster, checking kube-proxy's /healthz",
		group: nodeDrains, workload: twoReplicas, act: (*trial).awaitScaleDown,
		service: []fixtures.ServiceOption{fixtures.Annotations("lb-check-port", "10256", "lb-check-path", "/healthz")},
		goals:   map[mode][]goal{on: lossless},
	},
	{
		name: "sole-pod", title: "A sole Pod is deleted",
		group: rollouts, workload: oneReplica, service: local, act: (*trial).deleteOne,
		goals: map[mode][]goal{unset: reported},
	},
	{
		name: "no-delays", title: "Rolling update without minReadySeconds and preStop",
		group: rollouts, workload: workload{replicas: 2, noDelays: true}, service: local, act: (*trial).rollOut,
		goals: map[mode][]goal{unset: reported},
	},
	{
		name: "lost-check", title: "One check of a sole Pod's node is lost",
		group: rollouts, workload: oneReplica, service: local, act: (*trial).loseOneCheck,
		goals: map[mode][]goal{unset: reported},
	},
	{
		name: "firewall", title: "From public to private targets, behind a firewall that opens later",
		group: changes, workload: twoReplicas, act: (*trial).moveBehindFirewall,
		service: []fixtures.ServiceOption{fixtures.Local, public},
		goals:   map[mode][]goal{unset: {noneFailIfTargetsWait}},
	},
	{
		name: "shared-rollout-local", title: "Shared, Local: rolling update of a Local member",
		group: sharedBalancers, workload: twoReplicas, service: local, act: (*trial).rollOutOther,
		sharing: &sharing{other: local, setUp: (*trial).joinOther},
		goals:   map[mode][]goal{unset: untouched},
	},
	{
		name: "shared-rollout-cluster", title: "Shared, Cluster: rolling update of a Local member",
		group: sharedBalancers, workload: twoReplicas, act: (*trial).rollOutOther,
		sharing: &sharing{other: local, setUp: (*trial).joinOther},
		goals:   map[mode][]goal{unset: untouched},
	},
	{
		name: "shared-arrival-local", title: "Shared, Local: a Cluster member arrives",
		group: sharedBalancers, workload: twoReplicas, service: local, act: (*trial).addOther,
		sharing: &sharing{setUp: (*trial).found},
		goals:   map[mode][]goal{unset: lossless},
	},
	{
		name: "shared-arrival-cluster", title: "Shared, Cluster: a Local member arrives",
		group: sharedBalancers, workload: twoReplicas, act: (*trial).addOther,
		sharing: &sharing{other: local, setUp: (*trial).found},
		goals:   map[mode][]goal{unset: lossless},
	},
	{
		name: "shared-departure-local", title: "Shared, Local: a Cluster member leaves",
		group: sharedBalancers, workload: twoReplicas, service: local, act: (*trial).deleteOther,
		sharing: &sharing{setUp: (*trial).foundWithOther},
		goals:   map[mode][]goal{unset: lossless},
	},
	{
		name: "shared-departure-cluster", title: "Shared, Cluster: a Local member leaves",
		group: sharedBalancers, workload: twoReplicas, act: (*trial).deleteOther,
		sharing: &sharing{other: local, setUp: (*trial).foundWithOther},
		goals:   map[mode][]goal{unset: lossless},
	},
	{
		name: "shared-founder-local", title: "Shared, Local: the Cluster founder leaves",
		group: sharedBalancers, workload: twoReplicas, service: local, act: (*trial).deleteOther,
		sharing: &sharing{setUp: (*trial).joinOther},
		goals:   map[mode][]goal{unset: lossless},
	},
	{
		name: "shared-founder-cluster", title: "Shared, Cluster: the Local founder leaves",
		group: sharedBalancers, workload: twoReplicas, act: (*trial).deleteOther,
		sharing: &sharing{other: local, setUp: (*trial).joinOther},
		goals:   map[mode][]goal{unset: lossless},
	},
	{
		name: "guest", title: "The owner's port, while a Local guest arrives, rolls out and leaves",
		group: sharedBalancers, workload: twoReplicas, act: (*trial).hostGuest,
		sharing: &sharing{other: local, setUp: (*trial).deployAsOwner},
		goals:   map[mode][]goal{unset: lossless},
	},
	{
		name: "shared-in-place", title: "A live Local Service founds a group, and a Cluster member brings new targets",
		group: sharedBalancers, workload: twoReplicas, service: local, act: (*trial).shareAndAddOther,
		sharing: &sharing{setUp: (*trial).deploy},
		goals:   map[mode][]goal{off: {noneFailAtAllIfTargetsWait, noCuts}},
	},
	{
		name: "adopt-local", title: "To another cluster and back with robotlb adopt, under Local",
		group: moves, workload: twoReplicas, service: local, act: thereAndBack((*trial).adopt),
		goals: map[mode][]goal{unset: {noneFailIfTargetsWait}},
	},
	{
		name: "adopt-cluster", title: "The same under Cluster",
		group: moves, workload: twoReplicas, act: thereAndBack((*trial).adopt),
		goals: map[mode][]goal{unset: {noneFailIfTargetsWait}, on: {noneFailIfTargetsWait}},
	},
	{
		name: "relabel-local", title: "To another cluster and back by label, under Local",
		group: moves, workload: twoReplicas, service: local, act: thereAndBack((*trial).relabel),
		goals: map[mode][]goal{unset: reported},
	},
	{
		name: "relabel-cluster", title: "The same under Cluster",
		group: moves, workload: twoReplicas, act: thereAndBack((*trial).relabel),
		goals: map[mode][]goal{unset: reported},
	},
}
