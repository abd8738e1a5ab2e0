package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/cluster"
)

// holdTime is how long the firewall stays closed after the new targets have turned unhealthy.
const holdTime = 20 * time.Second

func (t *trial) annotate(ctx context.Context, key, value string) error {
	t.log.Info("annotating", key, value)
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"robotlb/%s": %q}}}`, key, value)
	_, err := t.world.Client.CoreV1().Services(namespace).Patch(ctx, t.name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// flip turns the switch the other way, and waits until the balancer has the other check.
func (t *trial) flip(ctx context.Context) error {
	before := t.balancer.Listener().HealthCheck
	if err := t.annotate(ctx, "graceful", strconv.FormatBool(t.run.Mode == off)); err != nil {
		return err
	}
	return await(ctx, func() error {
		if now := t.balancer.Listener().HealthCheck; now.Port == before.Port || now.Interval == before.Interval {
			return fmt.Errorf("the check is still on port %d or every %d s", before.Port, before.Interval)
		}
		return nil
	})
}

// flipAndWatch waits until a wrong check would have turned every target unhealthy.
func (t *trial) flipAndWatch(ctx context.Context) error {
	if err := t.flip(ctx); err != nil {
		return err
	}
	check := t.balancer.Listener().HealthCheck
	return rig.Sleep(ctx, time.Duration(check.Interval*check.Retries+check.Timeout)*time.Second)
}

func (t *trial) flipAndRollOut(ctx context.Context) error {
	if err := t.flipAndWatch(ctx); err != nil {
		return err
	}
	if targets := t.balancer.Targets(); len(targets) != t.workload.size() {
		return fmt.Errorf("nodes without a Pod are targets before the rolling update: %v", targets)
	}
	return t.rollOut(ctx)
}

// loseOneCheck drops packets to the checked port of the Pod's node until one check has failed.
func (t *trial) loseOneCheck(ctx context.Context) error {
	node, port := t.world.Node(t.original[0].Spec.NodeName), t.balancer.Listener().HealthCheck.Port
	before, _ := t.target(node.PrivateIP())
	if err := node.ClosePort(port); err != nil {
		return err
	}
	err := await(ctx, func() error {
		if now, _ := t.target(node.PrivateIP()); now.FailedChecks == before.FailedChecks {
			return errors.New("no check has failed")
		}
		return nil
	})
	return errors.Join(err, node.OpenPort(port))
}

// moveBehindFirewall asks for private targets that cannot be reached. The public ones must stay
// until the firewall opens, and then go.
func (t *trial) moveBehindFirewall(ctx context.Context) error {
	if err := t.firewall((*cluster.Node).ClosePort); err != nil {
		return err
	}
	if err := t.annotate(ctx, "lb-network", rig.Network); err != nil {
		return err
	}
	err := await(ctx, func() error {
		if private, _ := t.targetsByKind(hetznersim.Unhealthy); private == 0 {
			return fmt.Errorf("no private target is unhealthy; the targets are %v", t.balancer.Targets())
		}
		return nil
	})
	if err := errors.Join(err, rig.Sleep(ctx, holdTime)); err != nil {
		return err
	}
	var given error
	if _, public := t.targetsByKind(hetznersim.Healthy); public != t.workload.size() {
		given = fmt.Errorf("public targets were given up while the firewall was closed; the targets are %v", t.balancer.Targets())
	}
	t.log.Info("opening the firewall")
	if err := t.firewall((*cluster.Node).OpenPort); err != nil {
		return err
	}
	return errors.Join(given, await(ctx, func() error {
		private, _ := t.targetsByKind(hetznersim.Healthy)
		if targets := t.balancer.Targets(); private != t.workload.size() || len(targets) != private {
			return fmt.Errorf("the change is not complete although the firewall is open; the targets are %v", targets)
		}
		return nil
	}))
}

// firewall opens or closes the Service's nodePort on the private addresses of all nodes.
func (t *trial) firewall(change func(*cluster.Node, int) error) error {
	for number := 1; number <= nodes; number++ {
		if err := change(t.world.Node(cluster.NodeName(number)), t.balancer.Listener().DestinationPort); err != nil {
			return err
		}
	}
	return nil
}

// targetsByKind counts the targets that have a status.
func (t *trial) targetsByKind(status hetznersim.HealthStatus) (private, public int) {
	for _, target := range t.balancer.Targets() {
		switch {
		case target.Status != status:
		case target.IP.IsPrivate():
			private++
		default:
			public++
		}
	}
	return private, public
}
