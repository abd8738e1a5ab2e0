package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"robotlb/hack/livetest/responder"
	"robotlb/internal/testing/rig"
)

var (
	askProxyHeader = question{"Does a check on another port carry the PROXY header?", "ChecksCarryProxyHeader"}
	proxyHeader    = trafficExperiment("proxy-header", (*trial).proxyHeader, askProxyHeader)

	askHost      = question{"Does an HTTP check without a domain send a Host header?", "ChecksNameAHost"}
	askVersion   = question{"Which version of HTTP does a check use?", "ChecksUseHTTP11"}
	checkRequest = trafficExperiment("check-request", (*trial).checkRequest, askHost, askVersion)

	askFirstCheck = question{"Does a new target get traffic before its first check?", "TrafficBeforeCheck"}
	firstCheck    = trafficExperiment("first-check", (*trial).firstCheck, askFirstCheck)

	askSurvival    = question{"Do connections survive the removal of their target?", "RemovalKeepsConnections"}
	askTargetTimes = question{"How long do adding and removing a target take?", "ActionDuration"}
	removal        = trafficExperiment("removal", (*trial).removal, askSurvival, askTargetTimes)

	askReset        = question{"Does a changed listener keep its targets' health?", "ServiceChangeResetsHealth"}
	changedListener = trafficExperiment("changed-listener", (*trial).changedListener, askReset)
)

const (
	// settleTime is how long a change may take to reach the traffic and the reported health.
	settleTime = 90 * time.Second
	// watchTime is how long something must not happen for the answer to be that it does not.
	watchTime = 30 * time.Second

	healthy = hcloud.LoadBalancerTargetHealthStatusStatusHealthy
)

func trafficExperiment(name string, run func(*trial, context.Context) error, questions ...question) experiment {
	return experiment{name: name, questions: questions, needs: needsResponder, balancerType: small, alsoUses: usesServer, run: run}
}

// health is that of the only target on the only listener, as last read.
func (t *trial) health() hcloud.LoadBalancerTargetHealthStatusStatus {
	if len(t.lb.Targets) == 0 || len(t.lb.Targets[0].HealthStatus) == 0 {
		return hcloud.LoadBalancerTargetHealthStatusStatusUnknown
	}
	return t.lb.Targets[0].HealthStatus[0].Status
}

func (t *trial) awaitHealthy(ctx context.Context) error {
	_, err := t.readUntil(ctx, settleTime, func() bool { return t.health() == healthy })
	return t.explainUnreachable(err)
}

// passesOnlySecond checks one path and, if that fails, its opposite. A port that is closed passes neither, which is an error.
func (t *trial) passesOnlySecond(ctx context.Context, port int, first, second string) (bool, error) {
	err := t.awaitPass(ctx, quickCheck(port, first))
	if !errors.Is(err, errTimeout) {
		return false, err
	}
	return true, t.awaitPass(ctx, quickCheck(port, second))
}

func (t *trial) awaitPass(ctx context.Context, c check) error {
	if err := t.apply(ctx, t.setCheck(c)); err != nil {
		return err
	}
	// Health is read only once the check has had time to fail, because the target may be shown as healthy until then.
	if err := rig.Sleep(ctx, watchTime); err != nil {
		return err
	}
	return t.awaitHealthy(ctx)
}

func (t *trial) proxyHeader(ctx context.Context) error {
	listener := checkedListener(quickCheck(responder.OtherPort, responder.PathOK))
	listener.Proxyprotocol = new(true)
	if err := t.prepare(ctx, t.addListener(listener), t.addResponder); err != nil {
		return err
	}
	switch carries, err := t.passesOnlySecond(ctx, responder.OtherPort, responder.PathPlain, responder.PathProxied); {
	case err != nil:
		return err
	case carries:
		t.answer(askProxyHeader, onOff(true), "yes")
	default:
		t.answer(askProxyHeader, onOff(false), "no")
	}
	return nil
}

func (t *trial) checkRequest(ctx context.Context) error {
	if err := t.prepare(ctx, t.addListener(checkedListener(quickCheck(responder.Port, responder.PathOK))), t.addResponder); err != nil {
		return err
	}
	for _, c := range []struct {
		question
		offPath, off, onPath, on string
	}{
		{askHost, responder.PathNoHost, "no", responder.PathHost, "yes"},
		{askVersion, responder.PathHTTP10, "1.0", responder.PathHTTP11, "1.1"},
	} {
		switch on, err := t.passesOnlySecond(ctx, responder.Port, c.offPath, c.onPath); {
		case err != nil:
			return err
		case on:
			t.answer(c.question, onOff(true), "%s", c.on)
		default:
			t.answer(c.question, onOff(false), "%s", c.off)
		}
	}
	return nil
}

// firstCheck keeps the first check from ending for a minute, and sends requests meanwhile.
func (t *trial) firstCheck(ctx context.Context) error {
	endless := check{responder.Port, responder.PathSilent, time.Minute, time.Minute, 5}
	if err := t.prepare(ctx, t.addListener(checkedListener(endless)), t.addResponder); err != nil {
		return err
	}
	switch err := t.awaitTraffic(ctx, watchTime); {
	case err == nil:
		t.answer(askFirstCheck, onOff(true), "yes")
		return nil
	case !errors.Is(err, errTimeout):
		return err
	}
	// The silence is an answer only if traffic flows once a check passes.
	if err := t.apply(ctx, t.setCheck(quickCheck(responder.Port, responder.PathOK))); err != nil {
		return err
	}
	if err := t.awaitTraffic(ctx, settleTime); err != nil {
		return err
	}
	t.answer(askFirstCheck, onOff(false), "no")
	return nil
}

func (t *trial) timed(ctx context.Context, send change) (time.Duration, error) {
	began := time.Now()
	err := t.apply(ctx, send)
	return rounded(time.Since(began)), err
}

func (t *trial) removal(ctx context.Context) error {
	if err := t.prepare(ctx, t.addListener(checkedListener(quickCheck(responder.Port, responder.PathOK)))); err != nil {
		return err
	}
	adding, err := t.timed(ctx, t.addResponder)
	if err != nil {
		return err
	}
	if err := t.awaitTraffic(ctx, settleTime); err != nil {
		return err
	}
	stream, err := t.request(ctx, responder.PathStream)
	if err != nil {
		return err
	}
	defer stream.close()
	// A connection that ends by itself would look like one that the removal cut.
	if err := stream.follow(ctx, watchTime); err != nil {
		return fmt.Errorf("a connection ended while its target was still there: %w", err)
	}
	removing, err := t.timed(ctx, t.removeResponder)
	if err != nil {
		return err
	}
	t.answer(askTargetTimes, max(adding, removing), "%s and %s", adding, removing)
	return t.watchRemoved(ctx, stream)
}

func (t *trial) watchRemoved(ctx context.Context, stream *exchange) error {
	if _, err := poll(ctx, settleTime, func() (bool, error) { return !t.serves(ctx), nil }); err != nil {
		return fmt.Errorf("the removed target still gets new connections: %w", err)
	}
	switch err := stream.follow(ctx, watchTime); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil:
		t.answer(askSurvival, onOff(true), "yes, for at least %s", watchTime)
	default:
		t.answer(askSurvival, onOff(false), "no")
	}
	return nil
}

// changedListener moves to a slow check, so that a target whose health is reset stays unknown for long enough to be seen.
func (t *trial) changedListener(ctx context.Context) error {
	if err := t.prepare(ctx, t.addListener(checkedListener(quickCheck(responder.Port, responder.PathOK))), t.addResponder); err != nil {
		return err
	}
	if err := t.awaitHealthy(ctx); err != nil {
		return err
	}
	action, err := t.start(ctx, t.setCheck(check{responder.Port, responder.PathOK, time.Minute, 10 * time.Second, 5}))
	if err != nil {
		return err
	}
	// The watch begins while the action runs, and must also cover the time after its end.
	lostHealth := func() bool { return t.health() != healthy }
	if _, err = t.readUntil(ctx, watchTime, lostHealth); errors.Is(err, errTimeout) {
		if err := t.await(ctx, action); err != nil {
			return err
		}
		_, err = t.readUntil(ctx, watchTime, lostHealth)
	}
	switch {
	case err == nil:
		t.answer(askReset, onOff(true), "no: they turn %s", t.health())
	case errors.Is(err, errTimeout):
		t.answer(askReset, onOff(false), "yes")
	default:
		return err
	}
	return nil
}
