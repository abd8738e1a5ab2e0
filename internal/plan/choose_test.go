package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

func TestServicesWithSimilarNamesSpreadOverTheNodes(t *testing.T) {
	uses := map[hetznersim.Target]int{}
	for i := range 10 {
		w := newWorld(t, hetznersim.Switches{})
		w.service.Name, w.nodes = fmt.Sprint("kafka-", i), robots(0, 100)
		w.start()
		for _, target := range w.decide(plan.Attempt{}, 0, 0).Result.Targets {
			uses[hetznersim.Target(target)]++
		}
	}
	// By chance, 10 draws of 25 use 94 of 100 nodes, with a standard deviation of about 2.
	if len(uses) < 86 {
		t.Errorf("10 Services use only %d of 100 nodes", len(uses))
	}
}

// An earlier release ranked the nodes in another order.
func TestPresentTargetsStayWhateverTheirRank(t *testing.T) {
	nodes := robots(0, 100)
	if _, r := servedAfter(t, on(nodes[40:65]), on(nodes)); len(r.steps) > 0 {
		t.Errorf("targets moved: %q", r.steps)
	}
}

func TestTooManyTargetsAdvisesALargerTypeOnlyIfThereIsOne(t *testing.T) {
	for size, want := range map[string]bool{"lb11": true, "lb21": true, "lb31": false} {
		_, r := servedAfter(t, on(robots(0, 151), "balancer-type", size))
		i := slices.IndexFunc(r.last.Warnings, func(n notice.Notice) bool { return n.Reason == notice.TooManyTargets })
		if i < 0 {
			t.Fatalf("%s: no warning among %v", size, r.last.Warnings)
		}
		if message := r.last.Warnings[i].Message; strings.Contains(message, "robotlb/balancer-type") != want || !strings.Contains(message, "robotlb/node-selector") {
			t.Errorf("%s: %s", size, message)
		}
	}
}

func TestTheNodeWithThePodGetsASlotAlsoInPlaceOfHCCM(t *testing.T) {
	w, nodes := newWorld(t, hetznersim.Switches{}), robots(0, 60)
	w.replaceHCCM(map[string]string{"HCLOUD_NETWORK": ""})
	all(local, on(nodes, "lb-location", "hel1"))(w)
	for _, pod := range nodes[:5] {
		for _, node := range nodes {
			w.states[node.Name] = noPod
		}
		w.states[pod.Name] = 0
		w.start()
		w.settle(false)
		if b, _ := w.Balancer(w.mine); !slices.ContainsFunc(b.Targets, w.canServe) {
			t.Fatalf("the only Pod is on %s, and the targets are %v", pod.Name, b.TargetIPs())
		}
	}
}
