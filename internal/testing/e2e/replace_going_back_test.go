package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

func TestAServiceRecreatedAfterGoingBackIsLeftToHCCM(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.RobotPrivate, "postgres")
	postgres := w.services["postgres"]
	w.variables = append(w.variables, "HCLOUD_LOAD_BALANCERS_DISABLE_PUBLIC_NETWORK=true")
	postgres.edit(withoutHCCM("disable-public-network"))
	postgres.editInConsole(func(b *hetznersim.Balancer) { b.Protected = true })
	manifest := postgres.get()
	w.replace()
	postgres.edit(ignored)
	w.replace(keepHCCM)
	postgres.delete()

	w.wantNoWrites(func() {
		postgres = w.create("postgres", func(s *corev1.Service) { s.Annotations, s.Spec = manifest.Annotations, manifest.Spec })
		w.wait(2 * resync)
	})
	postgres.wantConflict("ROBOTLB_REPLACE_HCCM is off")
	postgres.wantFinalizers()
}

func TestABalancerThatHCCMHasBackIsNoOrphan(t *testing.T) {
	w, web := takenOver(t, hccmclusters.Defaults, "web")
	web.edit(ignored)
	web.edit(fixtures.Finalizers(cloudFinalizer))
	w.replace(keepHCCM, "ROBOTLB_REQUIRE_CLASS=true")
	web.edit(fixtures.WithoutAnnotations("ignore"))
	w.wait(2 * resync)
	equal(t, "orphans", w.series("robotlb_orphaned_balancers"), []float64{0})
	if output := w.command("status") + w.command("plan"); strings.Contains(output, "web") {
		t.Errorf("the commands name the Service or its balancer:\n%s", output)
	}
}

func TestDefaultProtectionKeepsTheAddressOnceTheSwitchIsOff(t *testing.T) {
	const protect = "ROBOTLB_DEFAULT_LB_DELETE_PROTECTION=true"
	w := newRecordedWorld(t, hccmclusters.Defaults, "web")
	w.allowNoTargets()
	w.replace(protect)
	w.replace(protect, keepHCCM)
	w.services["web"].delete()
	w.services["web"].wantGone()
	w.wantBalancers(1)
}

func TestAnotherToolsBalancerIsNotOfferedForHandOver(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.TerraformMade, "traefik")
	w.replace(keepHCCM)
	w.services["traefik"].wantConflict("Do not hand the balancer over")
	w.services["traefik"].wantUnsaid("robotlb adopt")
}
