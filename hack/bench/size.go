package main

import (
	"slices"
	"time"
)

const (
	// poolSize is how many nodes each balancer targets.
	poolSize = 10
	// pageSize is how many balancers Hetzner lists in one answer.
	pageSize = 50
	// targetLimit is how many targets an lb11 takes, and largestTargetLimit an lb31.
	targetLimit, largestTargetLimit = 25, 150
)

// size is a cluster to measure on.
type size struct {
	name, title string
	// services are of type LoadBalancer; others are not.
	services, others, nodes int
	// memoryGoal is in MiB.
	memoryGoal float64
	// onSimulatedClock says that the size's times do not depend on the machine.
	onSimulatedClock bool
	// shared Services have a namespace and a port each, and all name one balancer.
	shared bool
	// grouped Services have a port each, and share as the case says.
	grouped bool
}

var (
	usual = size{
		name: "usual", title: "20 Services on 10 nodes",
		services: 20, nodes: poolSize, memoryGoal: 50,
	}
	large = size{
		name: "large", title: "200 Services on a pool of 10 among 1000 nodes, beside 5000 other Services",
		services: 200, others: 5000, nodes: 1000, memoryGoal: 150,
	}
	shared = size{
		name: "shared", title: "30 Services in 30 namespaces on one shared balancer, on 10 nodes",
		services: 30, nodes: poolSize, memoryGoal: 50, shared: true,
	}
	groups = size{
		name: "groups", title: "500 Services on 300 nodes, with and without groups",
		services: 500, nodes: 300, memoryGoal: 150, grouped: true,
	}
	// Its other Services give it the namespaces that the spenders need.
	simulated = size{
		name: "simulated", title: "Spenders, outages and health checks, on a simulated clock",
		others: 4, nodes: poolSize, onSimulatedClock: true,
	}
	sizes = []size{usual, large, shared, groups, simulated}
)

func (s size) casesAmong(chosen []benchCase) []benchCase {
	own := cases
	switch {
	case s.onSimulatedClock:
		own = simulatedCases
	case s.shared:
		own = sharedCases
	case s.grouped:
		own = groupCases
	}
	return slices.DeleteFunc(slices.Clone(chosen), func(c benchCase) bool { return !slices.Contains(names(own), c.name) })
}

// namespaces lists those that hold the Services of type LoadBalancer.
func (s size) namespaces() []string {
	if !s.shared {
		return []string{namespace}
	}
	var all []string
	for i := range s.services {
		all = append(all, memberNamespace(i))
	}
	return all
}

func (s size) String() string { return s.name }

// A floor is the fewest requests in which any controller could do a job at a size.
type floor func(size) int

func oneEach(s size) int { return s.services }

func oneList(s size) int { return (s.services + pageSize - 1) / pageSize }

func listAndOneEach(s size) int { return oneList(s) + oneEach(s) }

// growth is how far a goal set for the usual size stretches: as far as the floor does.
func (s size) growth(f floor) float64 { return float64(f(s)) / float64(f(usual)) }

func (s size) requestGoal(f floor, usualGoal int) *float64 {
	return new(float64(usualGoal * f(s) / f(usual)))
}

func (s size) timeGoal(f floor, usualGoal time.Duration) *float64 {
	return new(usualGoal.Seconds() * s.growth(f))
}
