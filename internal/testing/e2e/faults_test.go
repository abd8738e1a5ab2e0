package e2e

import (
	"testing"
	"time"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestBalancerDeletedInTheConsoleComesBackWithAWarning(t *testing.T) {
	w := start(t)
	web := w.create("web")
	lost := web.address()
	w.must(w.sim.DeleteBalancer(web.balancer().ID))
	w.wait(resync)
	web.wantServed(public(1, 2))
	web.wantEvent(notice.AddressChanged, lost)
	web.wantNoEvent(notice.StatusOverwritten)
}

func TestErrorIsNeverTakenForAnAbsentBalancer(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]hetznersim.Fault{
		"401":       {Code: hetznersim.CodeUnauthorized},
		"404":       {Code: hetznersim.CodeNotFound},
		"429":       {Code: hetznersim.CodeRateLimitExceeded},
		"500":       {Code: hetznersim.CodeServerError},
		"HTML":      {Kind: hetznersim.BadGateway},
		"no answer": {Kind: hetznersim.DropRequest},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			web, old := w.create("web"), w.create("old")
			was := web.balancer()
			fault.Match = hetznersim.Reads
			lift := w.sim.Inject(fault)
			w.wantNoWrites(func() {
				w.restart()
				old.delete()
				w.advance(time.Minute)
			})
			web.wantIngress(was.IPv4.Addr.String())
			equal(t, "the deleted Service is held", old.exists(), true)

			lift()
			w.wait(2 * time.Minute)
			web.wantSameBalancer(was)
			web.wantReady()
			old.wantGone()
			w.wantBalancers(1)
		})
	}
}

func TestTransientRefusalsAreRetriedWhileTheOldTargetServes(t *testing.T) {
	w := start(t)
	web := w.create("web", fixtures.Local, notGraceful)
	web.runsOn(1)
	for i, code := range []hetznersim.Code{hetznersim.CodeConflict, hetznersim.CodeLocked, hetznersim.CodeRobotUnavailable} {
		from, to := 1+i%2, 2-i%2
		w.answerOnceWith(code, onAddTarget)
		web.runsOn(to)
		web.wantTargets(public(from))
		w.wait(5 * time.Second)
		web.wantServed(public(to))
	}
}

func TestBalancerThatStaysLockedGetsFewTriesAndAWarning(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.answerWith(hetznersim.CodeLocked, onAddTarget)
	w.addNode(3)
	w.advance(10 * time.Second)
	equal(t, "tries", w.sim.Count(onAddTarget), 4)
	web.wantFailure(notice.HetznerUnavailable, "locked")
}

func TestEditsDuringAnActionWaitForIt(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.instantly(func() { w.addNode(3) })
	w.wantNoRequests(func() { w.instantly(func() { web.edit(fixtures.Ports(443)) }) })
	w.settle()
	web.wantServed(public(1, 2, 3))
	web.wantListeners(443)
}

func TestActionThatNeverEndsIsGivenUpOnAndHoldsNobodyBack(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickActionWithEffect, Match: hetznersim.Ops(hetznersim.OpAttachToNetwork)})
	w.instantly(func() { web.edit(fixtures.Annotations("lb-network", network)) })

	var other *service
	w.instantly(func() { other = w.create("other") })
	w.advance(3 * time.Second)
	other.wantServed(public(1, 2))

	sent := w.requests(func() { w.advance(5 * time.Minute) })
	web.wantEvent(notice.ActionStuck)
	web.wantIngress(web.address())
	web.wantTargets(public(1, 2))
	atMost(t, "requests in five minutes", len(sent), 100)

	w.sim.ReleaseActions()
	w.wait(resync)
	web.wantServed(private(1, 2))
	equal(t, "attachments", w.sim.Count(hetznersim.Ops(hetznersim.OpAttachToNetwork)), 1)
}

func TestActionThatFailsLaterIsReportedAndRetried(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailAction, Match: onAddTarget, Times: 1})
	w.addNode(3)
	web.wantFailure(notice.ActionFailed, public(3)[0], "action_failed")
	w.wait(5 * time.Second)
	web.wantServed(public(1, 2, 3))
}

func TestCreateThatFailsLaterEndsInOneBalancer(t *testing.T) {
	t.Parallel()
	for name, leaves := range map[string]bool{"leaving nothing": false, "leaving the balancer": true} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			w.sim.SetSwitches(hetznersim.Switches{ActionDuration: actionTime, FailedCreateLeavesBalancer: leaves})
			w.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailAction, Match: onCreate, Times: 1})
			web := w.create("web")
			web.wantFailure(notice.ActionFailed, "action_failed")
			w.wait(5 * time.Second)
			web.wantServed(public(1, 2))
			w.wantBalancers(1)
		})
	}
}

func TestDeleteThatFailsLaterKeepsTheFinalizer(t *testing.T) {
	w := start(t)
	web := w.create("web")
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailAction, Match: onDelete, Times: 1})
	web.delete()
	web.wantFailure(notice.ActionFailed)
	w.wait(5 * time.Second)
	web.wantGone()
	w.wantBalancers(0)
}

func TestLostAnswersMakeNoDuplicateAndNoOrphan(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]hetznersim.FaultKind{"error": hetznersim.LoseAnswer, "closed connection": hetznersim.DropAnswer} {
		t.Run(name, func(t *testing.T) {
			w := start(t)
			w.sim.Inject(hetznersim.Fault{Kind: kind, Match: hetznersim.Writes})
			web := w.create("web")
			w.addNode(3)
			w.wait(time.Minute)
			web.wantServed(public(1, 2, 3))
			equal(t, "creates", w.sim.Count(onCreate), 1)

			web.delete()
			w.wait(time.Minute)
			web.wantGone()
			w.wantBalancers(0)
		})
	}
}

func TestRequestThatHangsIsTimedOut(t *testing.T) {
	w := newWorld(t)
	w.timeout = time.Second
	w.start()
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.Hang, Match: onCreate, Times: 1})
	web := w.create("web")
	web.wantFailure(notice.HetznerUnavailable, "did not answer in time")
	w.wait(time.Minute)
	web.wantServed(public(1, 2))
}

func TestServerErrorIsNotRepeatedByTheClientItself(t *testing.T) {
	w := start(t)
	w.sim.Inject(hetznersim.Fault{Kind: hetznersim.BadGateway, Match: onCreate})
	w.create("web").wantFailure(notice.HetznerUnavailable, "502")
	equal(t, "creates", w.sim.Count(onCreate), 1)
}

func TestReadOnlyTokenIsExplained(t *testing.T) {
	w := start(t)
	w.sim.AddReadOnlyToken(hetznersim.DefaultToken)
	w.create("web").wantFailure(notice.TokenRefused, "Read & Write")
}

func TestRestartDuringACreateMakesNoDuplicate(t *testing.T) {
	w := start(t)
	var web *service
	w.instantly(func() { web = w.create("web") })
	w.restart()
	w.wait(5 * time.Second)
	web.wantServed(public(1, 2))
	equal(t, "creates", w.sim.Count(onCreate), 1)
}

func TestStaleInventoryMakesNoDuplicate(t *testing.T) {
	w := start(t)
	w.create("other")
	var web *service
	var handed hetznersim.Balancer
	w.together(func() {
		web = w.create("web")
		b := handMade("handed-over")
		b.Labels[ownerLabel] = string(web.uid)
		handed = w.seed(b)
	})
	web.wantSameBalancer(handed)
	w.wantBalancers(2)
}

func TestStaleInventoryMakesNoWrongWriteOrDelete(t *testing.T) {
	w := start(t)
	edited, deleted := w.create("edited"), w.create("deleted")
	giveAway := func(s *service) hetznersim.Balancer {
		id := s.balancer().ID
		s.tamper(func(b *hetznersim.Balancer) {
			b.Name, b.Labels = "theirs-"+b.Name, map[string]string{ownerLabel: "somebody-else"}
		})
		theirs, _ := w.sim.Balancer(id)
		return theirs
	}

	theirs := giveAway(edited)
	edited.edit(fixtures.Ports(443))
	w.wantUntouched(theirs)

	theirs = giveAway(deleted)
	deleted.delete()
	deleted.wantGone()
	w.wantUntouched(theirs)
}
