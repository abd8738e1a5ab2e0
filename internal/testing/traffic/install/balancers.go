package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/cluster"
	"robotlb/internal/testing/traffic/lbmodel"
	"robotlb/internal/testing/traffic/web"
)

type listener struct {
	balancer string
	port     int
}

// modelListeners starts a model for each listener when it first opens.
func (w *world) modelListeners(ctx context.Context, b *hetznersim.Balancer) {
	if b == nil {
		return
	}
	for _, service := range b.Services {
		key := listener{b.Name, service.ListenPort}
		if _, runs := w.models.Load(key); !runs {
			log := w.log.With("balancer", key.balancer, "port", key.port)
			w.models.Store(key, lbmodel.Start(ctx, w.project.Sim, key.balancer, key.port, lbmodel.Behaviour{Dial: dialFromCloudSubnet}, log))
		}
	}
}

// dialFromCloudSubnet connects from an address whose PROXY header the manual's Traefik trusts.
func dialFromCloudSubnet(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(cluster.BalancerIP)}, Timeout: web.Timeout}
	return dialer.DialContext(ctx, "tcp", to.String())
}

// balancerOf finds a balancer as a client would, by the address in the Service's status.
func (w *world) balancerOf(ctx context.Context, name string) (hetznersim.Balancer, error) {
	service, err := w.Client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return hetznersim.Balancer{}, err
	}
	for _, b := range w.project.Balancers() {
		if addresses := service.Status.LoadBalancer.Ingress; len(addresses) > 0 && addresses[0].IP == b.IPv4.Addr.String() {
			return b, nil
		}
	}
	return hetznersim.Balancer{}, fmt.Errorf("the Service %s has no balancer's address; its conditions are %v", name, service.Status.Conditions)
}

// awaitAnswers waits until a Service's port 80 answers, and returns the way to it.
func (w *world) awaitAnswers(ctx context.Context, name string) (dial web.Dialer, err error) {
	err = await(ctx, func() error {
		b, err := w.balancerOf(ctx, name)
		if err != nil {
			return err
		}
		model, found := w.models.Load(listener{b.Name, 80})
		if !found {
			return errors.New("the balancer has no listener on port 80")
		}
		dial = model.(*lbmodel.Balancer).Dial
		return web.Probe(dial)
	})
	return dial, err
}

// changeAlgorithm shows that an operator is at work.
func (w *world) changeAlgorithm(ctx context.Context, name string) error {
	if _, err := w.kubectl(ctx, "annotate service "+name+" robotlb/lb-algorithm=round-robin"); err != nil {
		return err
	}
	return await(ctx, func() error {
		b, err := w.balancerOf(ctx, name)
		if err == nil && b.Algorithm != hetznersim.RoundRobin {
			return errors.New("robotlb has not changed the balancer's algorithm")
		}
		return err
	})
}

// losingNothing makes a step fail if the clients lose anything during it.
func (w *world) losingNothing(step func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		// The last request takes this long to fail.
		if err := errors.Join(step(ctx), rig.Sleep(ctx, web.Timeout+time.Second/2)); err != nil {
			return err
		}
		return w.checkClients()
	}
}

func (w *world) checkClients() error {
	tally := w.clients.Tally()
	var errs []error
	if len(tally.Failures) > 0 {
		errs = append(errs, fmt.Errorf("%d of %d requests failed, the first with: %w", len(tally.Failures), tally.Requests(), tally.Failures[0].Err))
	}
	if len(tally.CutOn) > 0 {
		errs = append(errs, fmt.Errorf("%d of %d downloads were cut", len(tally.CutOn), tally.Downloads))
	}
	if len(errs) > 0 && tally.LongestStall > web.Timeout/2 {
		errs = append(errs, fmt.Errorf("the test itself stalled for %s, so the machine may be too busy", tally.LongestStall))
	}
	if tally.Requests()-w.counted < web.RequestsPerSecond {
		errs = append(errs, errors.New("the clients have sent next to nothing"))
	}
	if len(tally.SeenAs) != 1 || tally.SeenAs[lbmodel.ClientIP] == 0 {
		errs = append(errs, fmt.Errorf("the client is %s, but the application was told %v", lbmodel.ClientIP, tally.SeenAs))
	}
	return errors.Join(errs...)
}

// newRequests describes the requests since its last call.
func (w *world) newRequests() string {
	if w.clients == nil {
		return ""
	}
	before := w.counted
	w.counted = w.clients.Tally().Requests()
	return fmt.Sprintf(" (%d requests)", w.counted-before)
}
