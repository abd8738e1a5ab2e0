package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"robotlb/internal/plan"
	"robotlb/internal/testing/hetznersim"
)

// TestProperty takes any balancer through a few random edits and deletions of
// its Service, with steps that fail and attempts that are cut short.
func TestProperty(t *testing.T) {
	checkHistories(t, hardCases(), func(t *rapid.T, w *world) {
		if !oneIn(t, 3, "no balancer") {
			w.drawBalancer(t)
		}
		w.drawRounds(t, false)
	})
}

// checkHistories runs random histories, which together have to reach all the cases.
func checkHistories(t *testing.T, cases []string, history func(*rapid.T, *world)) {
	tally := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		variant := pick(t, "variant", hetznersim.Variants(2*time.Second)...)
		t.Logf("variant %s", variant.Name)
		w := newWorld(t, variant.Switches)
		w.tally = tally
		w.reached("history")
		history(t, w)
	})
	if t.Failed() || tally["history"] < defaultChecks {
		return
	}
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%6d %s", tally[what], what)
	}
	for _, what := range cases {
		if tally[what] == 0 {
			t.Errorf("no history reached %q, so the property says nothing about it", what)
		}
	}
}

func (w *world) drawRounds(t *rapid.T, edited bool) {
	for round := range rapid.IntRange(1, 6).Draw(t, "rounds") {
		if oneIn(t, 6, "delete") {
			w.deleteAndRecreate(t, round)
			continue
		}
		w.edit(t, !edited)
		edited = true
		w.serveEdit(t)
		if oneIn(t, 3, "rollout") {
			w.drawRollout(t)
			w.serveEdit(t)
		}
	}
}

func hardCases() []string {
	cases := []string{
		"injected failure", "refused target", "awaited a certificate", "auto grew", "interrupted with allow-interruption",
		"freed a slot of a full balancer", "bridged a move over public targets", "retained", "released without a balancer of its own",
		"targets followed in spite of a broken setting", "kept a new port closed",
		"held for a healthy target", "completed once the firewall opened", "tested a hand-over", "moved a listener to other machines",
		"removed a target of an unusable node", "filled with a node without a Pod", "kept a node on standby", "kept a NotReady node",
		"left out a node on standby for want of a slot", "previewed a change that waits",
		"replaced a check after its test", "held a check that was asked for", "fell back to the nodePort",
		"turned to public targets in a network", "a reverse DNS name per family",
		"closed the ports of a balancer that cannot turn private", "stayed private although the default is public", "kept a new port closed for a restriction",
	}
	for _, from := range origins {
		cases = append(cases, "origin: "+from.name)
	}
	for kind, names := range map[string][]string{
		"step: plan.": {
			"Create", "Delete", "SetLabels", "Protect", "ChangeType", "ChangeAlgorithm", "SetPublic", "SetReverseDNS", "Attach", "Detach", "AddTarget",
			"RemoveTarget", "AddListener", "UpdateListener", "RemoveListener", "OrderCertificate", "RetryCertificate", "DeleteCertificate",
		},
		"warning: ": {"TooManyPorts", "TooManyTargets", "TargetRefused", "ImmutableSetting", "ChangeHeldBack", "CertificateFailed", "ProtectionKept", "SourceRangesNotEnforced", "PrivacyNotEnforced"},
		"held: ":    {"InvalidAnnotation", "ConflictingSettings", "NetworkNotFound", "NetworkUnusable", "UnknownType", "CertificateNotFound"},
		"problem: ": {
			"SourceRangesUnsupported", "NetworkNotFound", "NetworkUnusable", "UnknownType", "UnknownLocation",
			"CertificateNotFound", "PrimaryIPUnavailable", "ConflictingSettings", "InvalidAnnotation", "ExposureUnconfirmed", "BalancerHandedOver",
		},
	} {
		for _, name := range names {
			cases = append(cases, kind+name)
		}
	}
	return cases
}

func (w *world) serveEdit(t *rapid.T) {
	w.start()
	if oneIn(t, 2, "before the checks notice") {
		w.pause = 0
	}
	if oneIn(t, 2, "faults first") {
		w.attemptWithFaults(t)
		if oneIn(t, 3, "edited again at once") {
			return
		}
	}
	r := w.serve(oneIn(t, 3, "forced"))
	if r.last.Awaits != plan.NoWait && w.firewall != open && oneIn(t, 2, "the firewall opens") {
		w.firewall = open
		w.start()
		if w.serve(false).last.Awaits == plan.NoWait {
			w.reached("completed once the firewall opened")
		}
	}
}

func (w *world) deleteAndRecreate(t *rapid.T, round int) {
	w.annotate("deletion-policy", pick(t, "policy", "", "retain"))
	w.service.DeletionTimestamp = &metav1.Time{}
	w.start()
	before, _ := w.Balancer(w.mine)
	if oneIn(t, 2, "faults first") {
		w.attemptWithFaults(t)
	}
	w.release(before)
	w.service.DeletionTimestamp, w.service.UID = nil, types.UID(fmt.Sprint("uid-", round))
	if w.asHCCM {
		w.recreateAsHCCM()
	}
}

var writes = []hetznersim.Op{
	hetznersim.OpAddTarget, hetznersim.OpAddTarget, hetznersim.OpRemoveTarget, hetznersim.OpRemoveTarget,
	hetznersim.OpAddService, hetznersim.OpUpdateService, hetznersim.OpDeleteService,
	hetznersim.OpCreateBalancer, hetznersim.OpUpdateBalancer, hetznersim.OpDeleteBalancer, hetznersim.OpAttachToNetwork, hetznersim.OpDetachFromNetwork,
	hetznersim.OpChangeType, hetznersim.OpChangeDNSPtr, hetznersim.OpEnablePublicInterface, hetznersim.OpDisablePublicInterface,
	hetznersim.OpCreateCertificate, hetznersim.OpDeleteCertificate,
}

// attemptWithFaults runs with injected faults. It must keep the invariants, but need not converge.
func (w *world) attemptWithFaults(t *rapid.T) {
	for range pick(t, "faults", 1, 2, 4) {
		op := pick(t, "failing request", writes...)
		kind := pick(t, "how", hetznersim.FailRequest, hetznersim.LoseAnswer, hetznersim.FailAction)
		if op == hetznersim.OpCreateCertificate && kind == hetznersim.FailAction {
			kind = hetznersim.FailRequest // The domain outside every zone covers failed issuance.
		}
		w.Inject(hetznersim.Fault{Kind: kind, Match: hetznersim.Ops(op), Times: pick(t, "times", 1, 0)})
	}
	limit := pick(t, "restart after", enoughSteps, enoughSteps, 1, 2, 4, 8)
	if r := w.attempt(limit, false); len(r.steps) == enoughSteps {
		t.Fatalf("an attempt with failing steps does not end")
	}
	w.ClearFaults()
	w.t.Logf("the faults stop")
}
