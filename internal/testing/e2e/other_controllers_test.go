package e2e

import (
	"strings"
	"testing"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const metalLBAddress = "10.0.16.240"

// withAddress adds a Service that another controller has given an address. No operator may be running.
func (w *world) withAddress(name, address string, options ...fixtures.ServiceOption) *service {
	w.t.Helper()
	s := w.create(name, options...)
	s.editStatus(fixtures.Ingress(address))
	return s
}

func (w *world) servedByHCCM(name string) *service {
	w.t.Helper()
	s := w.create(name, fixtures.Finalizers(cloudFinalizer))
	theirs := w.seed(hetznersim.Balancer{Name: s.hccmDefaultName(), Labels: map[string]string{hccmLabel: string(s.uid)}})
	s.editStatus(fixtures.Ingress(theirs.IPv4.Addr.String()))
	return s
}

func (s *service) wantLeftAlone(cause string) {
	s.t.Helper()
	equal(s.t, "finalizers", s.get().Finalizers, nil)
	equal(s.t, "conditions", s.get().Status.Conditions, nil)
	equal(s.t, "series of robotlb_service_ready", s.w.series("robotlb_service_ready", s.key.Name), nil)
	s.wantEvent(notice.OtherController, cause, "robotlb/lb-public-interface")
	equal(s.t, "warnings", s.times(notice.OtherController), 1)
}

func (w *world) wantOutput(command string, fragments ...string) {
	w.t.Helper()
	if output := w.command(strings.Fields(command)...); !containsAll(output, fragments) {
		w.t.Errorf("%s lacks one of %q:\n%s", command, fragments, output)
	}
}

func TestMetalLBsServiceIsLeftAloneUntilItIsGivenToRobotlb(t *testing.T) {
	w := newWorld(t)
	db := w.withAddress("db", metalLBAddress)
	version := db.get().ResourceVersion
	w.start()
	w.wantNoRequests(func() { w.addNode(3) })
	atMost(t, "requests in four resyncs", len(w.requests(func() { w.wait(4 * resync) })), 3)
	db.wantLeftAlone("has given it an address")
	equal(t, "events", len(db.events()), 1)
	equal(t, "version of the Service", db.get().ResourceVersion, version)
	w.wantBalancers(0)
	w.wantOutput("plan", "ignored", "OtherController", "1 not for robotlb")
	w.wantOutput("status", "OtherController", "has given it an address")
	w.wantOutput("status "+db.key.String(), "OtherController", "has given it an address")

	db.edit(fixtures.Annotations("lb-public-interface", "true"))
	db.wantServed(public(1, 2, 3))
}

func TestNewServiceIsLeftToAnHCCMThatServesTheCluster(t *testing.T) {
	w := newWorld(t)
	db := w.servedByHCCM("db")
	w.start()
	elsewhere := w.addNamespace()
	web := w.create("web", fixtures.Namespace(elsewhere))
	web.wantLeftAlone("cloud controller manager")
	db.wantFailure(notice.BalancerConflict)
	w.wantBalancers(1)
	w.wantOutput("plan -n "+elsewhere, "OtherController")

	w.restart("ROBOTLB_REPLACE_HCCM=true", "HCLOUD_LOAD_BALANCERS_LOCATION=fsn1")
	db.wantReplaced()
	web.wantReady()
}

func TestHCCMsFirstBalancerCountsThoughTheCachedListLacksIt(t *testing.T) {
	w := start(t)
	db := w.create("db", fixtures.Finalizers(cloudFinalizer), fixtures.Annotations("ignore", "true"))
	w.seed(hetznersim.Balancer{Name: db.hccmDefaultName(), Labels: map[string]string{hccmLabel: string(db.uid)}})
	w.create("web").wantLeftAlone("cloud controller manager")
	w.wantBalancers(1)
}

func TestNothingIsClaimedBeforeTheFirstList(t *testing.T) {
	w := newWorld(t)
	w.servedByHCCM("db")
	cache, web := w.withAddress("cache", metalLBAddress), w.create("web")
	versions := []string{cache.get().ResourceVersion, web.get().ResourceVersion}
	lift := w.answerWith(hetznersim.CodeRateLimitExceeded, onList)
	w.start()
	w.wait(resync)
	lift()
	w.wait(resync)
	cache.wantLeftAlone("has given it an address")
	web.wantLeftAlone("cloud controller manager")
	equal(t, "versions of the Services", []string{cache.get().ResourceVersion, web.get().ResourceVersion}, versions)
	equal(t, "events", len(cache.events()), 1)
}

func TestServiceIsServedOnceTheOtherControllerHasLeftForAResync(t *testing.T) {
	w := newWorld(t)
	db := w.withAddress("db", metalLBAddress)
	w.start()
	for range 2 {
		db.editStatus(fixtures.Ingress())
		w.wait(resync * 2 / 3)
		db.editStatus(fixtures.Ingress(metalLBAddress))
	}
	db.wantLeftAlone("has given it an address")

	db.editStatus(fixtures.Ingress())
	w.wait(resync)
	db.wantServed(public(1, 2))
}

func TestServicesThatAreGivenToRobotlbTogetherDoNotLookLikeMissingBalancers(t *testing.T) {
	w := newWorld(t)
	given := edits(fixtures.Finalizers(cloudFinalizer), fixtures.Annotations("lb-public-interface", "true"))
	web, api := w.withAddress("web", "192.0.2.1", given...), w.withAddress("api", "192.0.2.2", given...)
	lift := w.answerWith(hetznersim.CodeResourceLimitExceeded, onCreate)
	w.start()
	web.wantFailure(notice.QuotaExceeded)
	web.wantIngress("192.0.2.1")
	lift()
	w.wait(resync)
	api.wantServed(public(1, 2))
}

func TestAnotherControllersServiceDoesNotInheritAMembersPort(t *testing.T) {
	w := start(t)
	web, db := w.member("web", 80), w.member("db", 5432)
	w.stop()
	db.vanish()
	db = w.withAddress("db", metalLBAddress)
	w.start()
	db.wantLeftAlone("has given it an address")
	web.wantListeners(80)
}

func TestAnotherControllersServiceTakesNoneOfTheQuota(t *testing.T) {
	w := newTenantWorld(t, "maxBalancers: 1")
	db := w.withAddress("db", metalLBAddress)
	w.startWithPolicy()
	w.create("web").wantReady()
	db.wantLeftAlone("has given it an address")
}
