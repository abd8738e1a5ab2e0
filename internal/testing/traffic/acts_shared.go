package main

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/owner"
	"robotlb/internal/testing/fixtures"
)

// otherPort is the second member's port on a shared balancer.
const otherPort = 81

// sharing puts a second Service on the balancer. The change happens to that one, and the row counts what the first one loses.
type sharing struct {
	other []fixtures.ServiceOption
	// setUp deploys the Services that are there before the change.
	setUp func(*trial, context.Context) error
}

// deployAsMember asks for the name under which the model looks for the balancer.
func (t *trial) deployAsMember(ctx context.Context) error {
	fixtures.Annotations("shared-balancer", t.run.String(), "balancer", t.run.balancerName())(t.service)
	return t.deploy(ctx)
}

// deployGroup deploys Services one after the other, so that the first is the founder.
func deployGroup(ctx context.Context, members ...*trial) error {
	for _, member := range members {
		if err := member.deployAsMember(ctx); err != nil {
			return err
		}
	}
	return members[0].givesSettings()
}

func (t *trial) found(ctx context.Context) error          { return deployGroup(ctx, t) }
func (t *trial) foundWithOther(ctx context.Context) error { return deployGroup(ctx, t, t.other) }
func (t *trial) joinOther(ctx context.Context) error      { return deployGroup(ctx, t.other, t) }

func (t *trial) givesSettings() error {
	b, _ := t.world.project.Balancer(t.balancer.ID())
	if source, want := owner.MembershipIn(b.Labels).SettingsFrom, owner.HolderFor(t.key()); source != want {
		return fmt.Errorf("the balancer has its settings from %q, not from %s", source, want)
	}
	return nil
}

// underLoad runs an act while the Service has clients, which must lose nothing.
func (t *trial) underLoad(ctx context.Context, act func(context.Context) error) error {
	err := t.warmUp(ctx)
	defer t.stopClients()
	if err != nil {
		return fmt.Errorf("%s: %w", t.name, err)
	}
	if err := errors.Join(act(ctx), t.finish(ctx)); err != nil {
		return fmt.Errorf("%s: %w", t.name, err)
	}
	if tally := t.tally; tally.Requests() == 0 || len(tally.Failures)+len(tally.CutOn) > 0 {
		return fmt.Errorf("%s lost %d of %d requests and %d downloads", t.name, len(tally.Failures), tally.Requests(), len(tally.CutOn))
	}
	return nil
}

func (t *trial) rollOutOther(ctx context.Context) error {
	return t.other.underLoad(ctx, t.other.rollOut)
}

func (t *trial) addOther(ctx context.Context) error {
	if err := t.other.deployAsMember(ctx); err != nil {
		return err
	}
	return t.other.underLoad(ctx, t.bothShowAddress)
}

// shareAndAddOther founds the group on a balancer that was not graceful, so that its only targets are the nodes with Pods.
func (t *trial) shareAndAddOther(ctx context.Context) error {
	err := errors.Join(t.annotate(ctx, "balancer", t.run.balancerName()), t.annotate(ctx, "graceful", ""), t.annotate(ctx, "shared-balancer", t.run.String()))
	if err != nil {
		return err
	}
	if err := errors.Join(await(ctx, t.givesSettings), t.awaitCheck(ctx, kubeProxyCheck)); err != nil {
		return err
	}
	return t.addOther(ctx)
}

func (t *trial) bothShowAddress(ctx context.Context) error {
	return errors.Join(t.showsAddress(ctx), t.other.showsAddress(ctx))
}

// showsAddress checks the Service's status, which the clients of this test do not go by.
func (t *trial) showsAddress(ctx context.Context) error {
	service, err := t.world.Client.CoreV1().Services(namespace).Get(ctx, t.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	b, _ := t.world.project.Balancer(t.balancer.ID())
	if ingress := service.Status.LoadBalancer.Ingress; len(ingress) == 0 || ingress[0].IP != b.IPv4.Addr.String() {
		return fmt.Errorf("%s publishes %v, but its balancer is at %s", t.name, ingress, b.IPv4.Addr)
	}
	return nil
}

// deleteOther waits until the other member is gone, and this one has the balancer-wide settings.
func (t *trial) deleteOther(ctx context.Context) error {
	return errors.Join(t.other.deleteService(ctx), t.givesSettings(), t.showsAddress(ctx))
}

// deleteService waits until the Service and its listener are gone.
func (t *trial) deleteService(ctx context.Context) error {
	services := t.world.Client.CoreV1().Services(namespace)
	if err := services.Delete(ctx, t.name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return await(ctx, func() error {
		if t.balancer.Listener().ListenPort != 0 {
			return errors.New("the listener of the deleted Service is still open")
		}
		if _, err := services.Get(ctx, t.name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("the deleted Service is still there"), err)
		}
		return nil
	})
}

func (t *trial) key() balancer.Key { return balancer.Key{Namespace: namespace, Name: t.name} }
