package lbsync_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/lbsync"
	"robotlb/internal/memo"
	"robotlb/internal/testing/fixtures"
)

func TestAChangeOfTheNodesThatChangesNothingTakesOneSyncForAGroup(t *testing.T) {
	upTo := func(n int) (numbers []int) {
		for i := range n {
			numbers = append(numbers, i+1)
		}
		return numbers
	}
	for name, c := range map[string]struct {
		before, after []int
		firstSyncs    bool
		wantSync      bool
	}{
		"the balancer is full":               {upTo(26), upTo(27), true, false},
		"no member has followed yet":         {upTo(26), upTo(27), false, true},
		"a target is added":                  {upTo(2), upTo(3), true, true},
		"the first node that gets no target": {upTo(25), upTo(26), true, true},
	} {
		t.Run(name, func(t *testing.T) {
			f, shares := newFixture(t, instantActions), fixtures.Annotations("shared-balancer", "edge")
			first, second := service("a", shares), service("b", shares, fixtures.Ports(81), fixtures.NodePorts(30081))
			f.members, f.nodes = []*corev1.Service{first, second}, c.before
			hashOf := func(s *corev1.Service) memo.Hash { return f.syncer.Observe(f.request(s, lbsync.Changed).State).Hash }
			f.settle(first)
			f.settle(second)
			before := hashOf(second)

			f.nodes = c.after
			// The workers take up several members at once.
			begun := f.request(second, lbsync.Changed)
			begun.State = f.syncer.Observe(begun.State)
			if c.firstSyncs {
				hashOf(first)
				f.settle(first)
			}
			if planned := f.syncer.Sync(t.Context(), begun).Planned; planned != c.wantSync {
				t.Errorf("the second member plans: %v", planned)
			}
			if syncs := hashOf(second) != before; syncs != c.wantSync {
				t.Errorf("the second member syncs: %v", syncs)
			}
		})
	}
}
