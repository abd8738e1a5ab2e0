package lbsync_test

import (
	"testing"
	"time"

	"robotlb/internal/annotation"
	"robotlb/internal/lbsync"
	"robotlb/internal/testing/hetznersim"
)

// Only the name keeps a late create from making a second balancer, so it must stay taken until then.
func TestRenameWaitsForALateCreate(t *testing.T) {
	for name, restarts := range map[string]bool{"of this process": false, "of the previous process": true} {
		t.Run(name, func(t *testing.T) {
			f, web := newFixture(t, instantActions), service("web")
			defaults, err := annotation.HCCMDefaults(settings.Defaults, nil)
			f.must(err)
			f.settings.ReplaceHCCM, f.settings.HCCMDefaults = true, defaults
			web.Annotations = map[string]string{"load-balancer.hetzner.cloud/name": "old", "load-balancer.hetzner.cloud/location": "hel1"}
			f.sim.Inject(hetznersim.Fault{Kind: hetznersim.DelayRequest, Match: hetznersim.Ops(hetznersim.OpCreateBalancer), Delay: time.Minute, Times: 1})
			f.wantPhase(f.sync(web), lbsync.Failed)
			f.serve(web)

			web.Annotations["load-balancer.hetzner.cloud/name"] = "new"
			if restarts {
				f.restart()
			}
			request := f.request(web, lbsync.Changed)
			request.WritePending = true
			f.syncer.Sync(t.Context(), request)
			f.serve(web)
			f.clock.Step(time.Minute)
			if all := f.sim.Balancers(); len(all) != 1 || all[0].Name != "new" {
				t.Errorf("got %d balancers, the first of them named %q", len(all), all[0].Name)
			}
		})
	}
}
