package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/cluster"
	"robotlb/internal/testing/traffic/web"
)

// takeOver is a way for a Service to get its namesake's balancer.
type takeOver func(*trial, context.Context) error

// thereAndBack moves the address to the second cluster, and back to the first.
func thereAndBack(way takeOver) func(*trial, context.Context) error {
	return func(t *trial, ctx context.Context) error {
		t.namesake.clients = t.clients
		if err := t.namesake.receive(ctx, t, way); err != nil {
			return fmt.Errorf("to the second cluster: %w", err)
		}
		if err := t.receive(ctx, t.namesake, way); err != nil {
			return fmt.Errorf("back to the first cluster: %w", err)
		}
		return t.world.noFurtherBalancer()
	}
}

// receive waits until the address is served from this Service's cluster alone, and the balancer is at rest.
func (t *trial) receive(ctx context.Context, previous *trial, way takeOver) error {
	t.log.Info("the move begins")
	if err := way(t, ctx); err != nil {
		return err
	}
	if err := await(ctx, t.hasOnlyOwnTargets); err != nil {
		return err
	}
	t.log.Info("the old targets are gone")
	before := t.clients.Tally()
	if err := t.awaitReadyCondition(ctx, metav1.ConditionTrue); err != nil {
		return err
	}
	if err := errors.Join(t.showsAddress(ctx), t.awaitCheck(ctx, t.checkIn(t.run.Mode))); err != nil {
		return err
	}
	if err := previous.noticeLoss(ctx); err != nil {
		return err
	}
	// The next move then finds a full set of downloads to cut.
	if err := rig.Sleep(ctx, web.DownloadTime); err != nil {
		return err
	}
	return await(ctx, func() error { return errors.Join(t.hasOnlyOwnTargets(), t.allAnsweredSince(before)) })
}

// noticeLoss brings the next resync forward, at which a Service without a balancer might buy one or take its own back.
func (t *trial) noticeLoss(ctx context.Context) error {
	if err := t.reconcile(ctx); err != nil {
		return err
	}
	return t.awaitReadyCondition(ctx, metav1.ConditionFalse)
}

func (t *trial) reconcile(ctx context.Context) error {
	return t.annotate(ctx, "reconcile-at", fmt.Sprint(time.Now().UnixNano()))
}

func (t *trial) hasOnlyOwnTargets() error {
	targets := t.balancer.Targets()
	for _, target := range targets {
		if !slices.ContainsFunc(t.world.nodeNumbers, func(number int) bool { return cluster.PrivateIP(number) == target.IP }) {
			return fmt.Errorf("%s is no node of this cluster; the targets are %v", target.IP, targets)
		}
	}
	return nil
}

func (t *trial) allAnsweredSince(before web.Tally) error {
	now := t.clients.Tally()
	for _, pod := range t.original {
		if now.Answers[pod.Name] == before.Answers[pod.Name] {
			return fmt.Errorf("no request has reached %s on %s since the move", pod.Name, pod.Spec.NodeName)
		}
	}
	return nil
}

// relabel hands the balancer over by hand, which leaves the Service its own nodePorts.
func (t *trial) relabel(ctx context.Context) error {
	err := t.world.project.EditBalancer(t.balancer.ID(), func(b *hetznersim.Balancer) { b.Labels[owner.LabelServiceUID] = string(t.service.UID) })
	if err != nil {
		return err
	}
	return t.reconcile(ctx)
}

// adopt runs the command. Its success promises that the address is served from here, so no old target may be left.
func (t *trial) adopt(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	w := t.world
	output, err := w.Command(ctx, w.variables, w.binary,
		"adopt", t.key().String(), "--balancer", fmt.Sprint(t.balancer.ID()), "--yes", "--local-settings").CombinedOutput()
	t.log.Info("robotlb adopt has ended", "output", string(output), "error", err)
	if err != nil {
		return fmt.Errorf("robotlb adopt: %w\n%s", err, output)
	}
	// The data plane follows the API after a moment.
	return rig.Await(ctx, time.Second, t.hasOnlyOwnTargets)
}
