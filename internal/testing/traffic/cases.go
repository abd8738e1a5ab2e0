package main

import (
	"context"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/traffic/web"
)

// testCase is a workload and something that happens to it.
type testCase struct {
	name, title string
	group       groupName
	workload    workload
	service     []fixtures.ServiceOption
	// checksCarryProxyHeader is the model's switch.
	checksCarryProxyHeader bool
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

	local      = []fixtures.ServiceOption{fixtures.Local}
	roundRobin = fixtures.Annotations("lb-algorithm", "round-robin")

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
		goals: map[mode][]goal{on: untouched, off: {someFail}},
	},
	{
		// Least connections sends no short request to a target with many downloads, which can hide its failure.
		name: "round-robin", title: "The same with round robin",
		group: rollouts, workload: twoReplicas, act: (*trial).rollOut,
		service: []fixtures.ServiceOption{fixtures.Local, roundRobin},
		goals:   map[mode][]goal{on: untouched, off: {someFail}},
	},
	{
		name: "one-replica", title: "Rolling update of one replica",
		group: rollouts, workload: oneReplica, service: local, act: (*trial).rollOut,
		goals: map[mode][]goal{on: untouched, off: reported},
	},
	{
		name: "daemonset", title: "Rolling update of a DaemonSet",
		group: rollouts, workload: daemonSet, service: local, act: (*trial).rollOut,
		goals: map[mode][]goal{on: untouched, off: reported},
	},
	{
		name: "eviction", title: "Eviction of one of two Pods",
		group: rollouts, workload: twoReplicas, service: local, act: (*trial).evictOne,
		goals: map[mode][]goal{on: untouched, off: reported},
	},
	{
		name: "operator-stopped", title: "Rolling update while robotlb is stopped",
		group: operatorStopped, workload: twoReplicas, service: local, act: (*trial).rollOut,
		goals: map[mode][]goal{on: untouched, off: reported},
	},
	{
		name: "join-local", title: "A node joins and gets no Pod",
		group: nodeJoins, workload: twoReplicas, service: local, act: (*trial).awaitJoin,
		goals: map[mode][]goal{on: lossless, off: reported},
	},
	{
		name: "join-daemonset", title: "A node joins and gets a Pod",
		group: nodeJoins, workload: daemonSet, service: local, act: (*trial).awaitJoinAndTraffic,
		goals: map[mode][]goal{on: lossless, off: reported},
	},
	{
		name: "join-cluster", title: "A node joins, under Cluster",
		group: nodeJoins, workload: twoReplicas, act: (*trial).awaitJoinAndTraffic,
		goals: map[mode][]goal{on: lossless, off: reported},
	},
	{
		name: "turn-on", title: "The switch is turned on",
		group: changes, workload: twoReplicas, service: local, act: (*trial).flipAndWatch,
		goals: map[mode][]goal{off: lossless},
	},
	{
		name: "turn-off", title: "The switch is turned off",
		group: changes, workload: twoReplicas, service: local, act: (*trial).flipAndWatch,
		goals: map[mode][]goal{on: lossless},
	},
	{
		name: "node-dies", title: "A node with a Pod dies",
		group: nodeDies, workload: twoReplicas, service: local, act: (*trial).awaitNodeLoss,
		goals: map[mode][]goal{on: {someFail, failingAtMost10s, onlyItsOwnCuts, noWrites}, off: reported},
	},
	{
		name: "proxy", title: "Rolling update with PROXY protocol, if checks carry the header",
		group: rollouts, workload: proxied, checksCarryProxyHeader: true, act: (*trial).rollOut,
		service: []fixtures.ServiceOption{fixtures.Local, fixtures.Annotations("lb-proxy-mode", "true")},
		goals:   map[mode][]goal{on: {failedAtMost(oneIntervalPerPod), noneAtRest, noCuts, noWrites}, off: reported},
	},
	{
		name: "proxy-local-endpoints", title: "The same with lb-check-local-endpoints, if they do not",
		group: rollouts, workload: proxied, act: (*trial).rollOut,
		service: []fixtures.ServiceOption{fixtures.Local, fixtures.Annotations("lb-proxy-mode", "true", "lb-check-local-endpoints", "true")},
		goals:   map[mode][]goal{on: untouched, off: reported},
	},
	{
		name: "drain", title: "Scale-down under Cluster, checking kube-proxy's /healthz",
		group: nodeDrains, workload: twoReplicas, act: (*trial).awaitScaleDown,
		service: []fixtures.ServiceOption{fixtures.Annotations("lb-check-port", "10256", "lb-check-path", "/healthz")},
		goals:   map[mode][]goal{on: lossless, off: reported},
	},
	{
		name: "sole-pod", title: "A sole Pod is deleted",
		group: rollouts, workload: oneReplica, service: local, act: (*trial).deleteOne,
		goals: map[mode][]goal{on: reported, off: reported},
	},
	{
		name: "no-delays", title: "Rolling update without minReadySeconds and preStop",
		group: rollouts, workload: workload{replicas: 2, noDelays: true}, service: local, act: (*trial).rollOut,
		goals: map[mode][]goal{on: reported, off: reported},
	},
	{
		name: "first-rollout", title: "The switch is turned on, then the first rolling update",
		group: changes, workload: twoReplicas, service: local, act: (*trial).flipAndRollOut,
		goals: map[mode][]goal{off: reported},
	},
	{
		name: "lost-check", title: "One check of a sole Pod's node is lost",
		group: rollouts, workload: oneReplica, service: local, act: (*trial).loseOneCheck,
		goals: map[mode][]goal{on: reported},
	},
	{
		name: "firewall", title: "From public to private targets, behind a firewall that opens later",
		group: changes, workload: twoReplicas, act: (*trial).moveBehindFirewall,
		service: []fixtures.ServiceOption{fixtures.Local, fixtures.Annotations("lb-network", "none")},
		goals:   map[mode][]goal{off: {noneFailIfTargetsWait}},
	},
}
