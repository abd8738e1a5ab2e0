package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"robotlb/internal/testing/fixtures"
)

func TestWorkOnAGroupGrowsWithItsMembers(t *testing.T) {
	t.Parallel()
	const count = 24
	for name, c := range map[string]struct {
		edit  func(s *service, i int)
		check func(s *service, i int)
		// reads and reconciles are the limits for each member.
		reads, reconciles int
	}{
		"a setting of the listener": {
			edit:  func(s *service, _ int) { s.edit(fixtures.Annotations("lb-proxy-mode", "true")) },
			check: func(s *service, i int) { equal(s.t, "PROXY protocol", s.listener(8001+i).ProxyProtocol, true) },
			reads: 7, reconciles: 10,
		},
		"the port": {
			edit:  func(s *service, i int) { s.edit(fixtures.Ports(9001 + i)) },
			check: func(s *service, i int) { s.wantReadyAt(s.balancer(), 9001+i) },
			reads: 11, reconciles: 16,
		},
		"deleted": {
			edit:  func(s *service, _ int) { s.delete() },
			check: func(s *service, _ int) { equal(s.t, "exists", s.exists(), false) },
			reads: 9, reconciles: 14,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			var reads atomic.Int64
			proxy := w.newAPIProxy()
			members := w.members(count, fixtures.Annotations("balancer-type", "lb31"))
			w.start(w.serveAsAPIServer(func(out http.ResponseWriter, request *http.Request) {
				if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/services/") {
					reads.Add(1)
				}
				proxy.ServeHTTP(out, request)
			}))
			w.allowNoTargets()
			reads.Store(0)
			before := w.reconciles()

			// The operator sees each edit by itself, and no action ends before the last.
			for i := count - 1; i >= 0; i-- {
				w.instantly(func() { c.edit(members[i], i) })
			}
			w.settle()

			atMost(t, "reads of the API server", int(reads.Load()), c.reads*count)
			atMost(t, "reconciles", w.reconciles()-before, c.reconciles*count)
			for i, member := range members {
				c.check(member, i)
			}
		})
	}
}
