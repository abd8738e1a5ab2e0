package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/cluster"
	"robotlb/internal/testing/traffic/web"
)

// holdTime is how long the firewall stays closed after the new targets have turned unhealthy.
const holdTime = 20 * time.Second

// annotate sets an annotation, or removes it if the value is empty.
func (t *trial) annotate(ctx context.Context, key, value string) error {
	t.log.Info("annotating", key, value)
	encoded := "null"
	if value != "" {
		encoded = strconv.Quote(value)
	}
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"robotlb/%s": %s}}}`, key, encoded)
	_, err := t.world.Client.CoreV1().Services(namespace).Patch(ctx, t.name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (t *trial) turnOff(ctx context.Context) error {
	if err := t.annotate(ctx, "graceful", string(off)); err != nil {
		return err
	}
	return t.watchCheckChange(ctx, plainCheck)
}

func (t *trial) awaitUpgrade(ctx context.Context) error {
	return t.watchCheckChange(ctx, t.checkIn(t.run.Mode))
}

// watchCheckChange waits for the new health check, and then until a wrong one would have turned every target unhealthy.
func (t *trial) watchCheckChange(ctx context.Context, want checkKind) error {
	if err := t.awaitCheck(ctx, want); err != nil {
		return err
	}
	check := t.balancer.Listener().HealthCheck
	return rig.Sleep(ctx, time.Duration(check.Interval*check.Retries+check.Timeout)*time.Second)
}

func (t *trial) upgradeAndRollOut(ctx context.Context) error {
	if err := t.awaitUpgrade(ctx); err != nil {
		return err
	}
	if targets := t.balancer.Targets(); len(targets) != t.workload.size() {
		return fmt.Errorf("nodes without a Pod are targets before the rolling update: %v", targets)
	}
	return t.rollOut(ctx)
}

// createUnderLoad starts the clients with the Service, so that they fail for as long as it takes to serve.
func (t *trial) createUnderLoad(ctx context.Context) error {
	t.startClients(ctx)
	if err := t.createService(ctx); err != nil {
		return err
	}
	// No warm-up came before, and the verdict needs some finished downloads.
	return rig.Sleep(ctx, warmUp)
}

// loseOneCheck drops packets to the checked port of the Pod's node until one check has failed.
func (t *trial) loseOneCheck(ctx context.Context) error {
	node, port := t.world.Node(t.original[0].Spec.NodeName), t.balancer.Listener().HealthCheck.Port
	before, _ := t.target(node.PrivateIP())
	if err := node.ClosePort(node.PrivateIP(), port); err != nil {
		return err
	}
	err := await(ctx, func() error {
		if now, _ := t.target(node.PrivateIP()); now.FailedChecks == before.FailedChecks {
			return errors.New("no check has failed")
		}
		return nil
	})
	return errors.Join(err, node.OpenPort(node.PrivateIP(), port))
}

// moveBehindFirewall asks for private targets that cannot be reached. The public ones must stay
// until the firewall opens, and then go.
func (t *trial) moveBehindFirewall(ctx context.Context) error {
	listener := t.balancer.Listener()
	ports := []int{listener.DestinationPort, listener.HealthCheck.Port}
	if err := t.world.firewall((*cluster.Node).ClosePort, cluster.PrivateIP, ports...); err != nil {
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
	if err := t.world.firewall((*cluster.Node).OpenPort, cluster.PrivateIP, ports...); err != nil {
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

// rollOutWithPrivateNodePorts first checks that the Service's ports are open on the private address of each Pod's node, and only there.
func (t *trial) rollOutWithPrivateNodePorts(ctx context.Context) error {
	for number := 1; number <= nodes; number++ {
		if !slices.ContainsFunc(t.original, func(pod corev1.Pod) bool { return pod.Spec.NodeName == cluster.NodeName(number) }) {
			continue
		}
		for _, port := range []int32{t.service.Spec.Ports[0].NodePort, t.service.Spec.HealthCheckNodePort} {
			if err := connect(ctx, cluster.PrivateIP(number), port); err != nil {
				return err
			}
			if err := connect(ctx, cluster.PublicIP(number), port); !errors.Is(err, syscall.ECONNREFUSED) {
				return errors.Join(fmt.Errorf("port %d of %s does not refuse connections", port, cluster.PublicIP(number)), err)
			}
		}
	}
	return t.rollOut(ctx)
}

func connect(ctx context.Context, ip netip.Addr, port int32) error {
	dialer := net.Dialer{Timeout: web.Timeout}
	conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(ip, uint16(port)).String())
	if err != nil {
		return err
	}
	return conn.Close()
}

// firewall opens or closes ports on one address of every node.
func (w *world) firewall(change func(*cluster.Node, netip.Addr, int) error, address func(node int) netip.Addr, ports ...int) (err error) {
	for number := 1; number <= nodes; number++ {
		for _, port := range ports {
			err = errors.Join(err, change(w.Node(cluster.NodeName(number)), address(number), port))
		}
	}
	return err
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
