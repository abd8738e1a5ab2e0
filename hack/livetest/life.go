package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/hack/livetest/responder"
	"robotlb/internal/desired"
	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/rig"
)

var (
	askCreated  = question{text: "Does robotlb create a Service's balancer, and publish its address?"}
	askServed   = question{text: "Does traffic reach the node through it?"}
	askEdited   = question{text: "Does it follow a new port and algorithm?"}
	askRepaired = question{text: "After a restart, does it repair the same balancer?"}
	askDeleted  = question{text: "Does it delete the balancer with the Service?"}
	serviceLife = experiment{
		name: "operator", questions: []question{askCreated, askServed, askEdited, askRepaired, askDeleted},
		balancerType: small, alsoUses: ", made by robotlb itself, which runs with a temporary kube-apiserver on this machine", run: (*trial).serviceLife,
	}
)

// life is the real operator with a cluster of its own, which has one Service and at most one Node.
type life struct {
	*trial
	rig      *rig.Rig
	binary   string
	operator *rig.Operator
	cluster  client.Client
	service  *corev1.Service
	// hasNode is false if the run has no address that Hetzner would take as a target.
	hasNode bool
}

func (t *trial) serviceLife(ctx context.Context) (err error) {
	l := &life{trial: t}
	if l.binary, err = controlplane.Binary(); err != nil {
		return err
	}
	if l.rig, err = rig.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.rig.Stop()) }()
	if l.cluster, err = client.New(l.rig.Config, client.Options{}); err != nil {
		return err
	}
	if err := l.startOperator(ctx); err != nil {
		return err
	}
	defer func() {
		// The operator must be gone before the clean-up, or it would create the balancer again.
		err = errors.Join(err, l.operator.Stop())
		if l.service != nil && l.lb == nil {
			l.unansweredCreate = time.Now()
		}
	}()
	return l.live(ctx)
}

func (l *life) live(ctx context.Context) error {
	steps := []struct {
		question question
		do       func(context.Context) error
	}{{askCreated, l.createService}, {askServed, l.sendTraffic}, {askEdited, l.editService}, {askRepaired, l.restart}, {askDeleted, l.deleteService}}
	for _, step := range steps {
		if step.question == askServed && !needsResponder.met(l.project) {
			l.found[askServed] = row{question: askServed, state: notRun, answer: "needs " + needsResponder.flag}
			continue
		}
		began := time.Now()
		if err := step.do(ctx); err != nil {
			return fmt.Errorf("%w\n%s", err, l.operator.LogTail())
		}
		took := rounded(time.Since(began))
		l.answer(step.question, took, "yes, in %s", took)
	}
	return nil
}

func (l *life) startOperator(ctx context.Context) error {
	variables := []string{
		"ROBOTLB_HCLOUD_ENDPOINT=" + l.cfg.endpoint, "ROBOTLB_HCLOUD_TOKEN=" + l.cfg.token, "ROBOTLB_LOG_FORMAT=console",
		"ROBOTLB_CLUSTER_NAME=" + l.name, "ROBOTLB_DEFAULT_LB_LABELS=" + runLabel + "=" + l.name,
		"ROBOTLB_DEFAULT_LB_TYPE=" + l.experiment.balancerType, "ROBOTLB_DEFAULT_LB_LOCATION=" + l.home.Name,
	}
	// The operator must reach the API the way that this process does.
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"} {
		variables = append(variables, name+"="+os.Getenv(name))
	}
	operator, err := l.rig.StartOperator(ctx, l.binary, variables...)
	if err == nil {
		l.operator = operator
	}
	return err
}

func (l *life) createService(ctx context.Context) error {
	service := fixtures.Service("default", "web", fixtures.NodePorts(responder.Port), fixtures.Annotations("lb-check-interval", "3"))
	var node *corev1.Node
	switch {
	case l.responderServer != nil:
		node = fixtures.Node("responder", fixtures.Ready, fixtures.ProviderID(fmt.Sprint("hcloud://", l.responderServer.ID)), fixtures.ExternalIPs(l.cfg.responder.String()))
	case l.cfg.responder.IsValid():
		node = fixtures.Node("responder", fixtures.Ready, fixtures.ExternalIPs(l.cfg.responder.String()))
	case l.cfg.vSwitch != 0:
		if err := l.ensureNetwork(ctx); err != nil {
			return err
		}
		node = fixtures.Node("robot", fixtures.Ready, fixtures.InternalIPs(inVSwitch.String()))
		fixtures.Annotations("lb-network", strconv.FormatInt(l.network.ID, 10))(service)
	}
	if l.hasNode = node != nil; l.hasNode {
		if err := l.cluster.Create(ctx, node); err != nil {
			return err
		}
	}
	l.service = service
	if err := l.cluster.Create(ctx, service); err != nil {
		return err
	}
	return l.awaitBalancer(ctx, hcloud.LoadBalancerAlgorithmTypeLeastConnections)
}

func (l *life) sendTraffic(ctx context.Context) error { return l.awaitTraffic(ctx, settleTime) }

func (l *life) editService(ctx context.Context) error {
	before := l.service.DeepCopy()
	fixtures.AddPort("other", 8080, corev1.ProtocolTCP)(l.service)
	l.service.Spec.Ports[1].NodePort = responder.OtherPort
	fixtures.Annotations("lb-algorithm", "round-robin")(l.service)
	if err := l.cluster.Patch(ctx, l.service, client.MergeFrom(before)); err != nil {
		return err
	}
	return l.awaitBalancer(ctx, hcloud.LoadBalancerAlgorithmTypeRoundRobin)
}

// restart deletes a listener while the operator is down.
func (l *life) restart(ctx context.Context) error {
	if err := l.operator.Stop(); err != nil {
		return err
	}
	err := l.apply(ctx, func(ctx context.Context) (*hcloud.Action, *hcloud.Response, error) {
		return l.once.LoadBalancer.DeleteService(ctx, l.lb, listenPort)
	})
	if err != nil {
		return err
	}
	if _, err := l.readUntil(ctx, listDelay, func() bool { return len(l.lb.Services) < len(l.service.Spec.Ports) }); err != nil {
		return err
	}
	if err := l.startOperator(ctx); err != nil {
		return err
	}
	return l.awaitBalancer(ctx, hcloud.LoadBalancerAlgorithmTypeRoundRobin)
}

func (l *life) deleteService(ctx context.Context) error {
	if err := l.cluster.Delete(ctx, l.service); err != nil {
		return err
	}
	_, err := poll(ctx, actionTimeout, func() (bool, error) {
		if err := l.cluster.Get(ctx, client.ObjectKeyFromObject(l.service), &corev1.Service{}); !apierrors.IsNotFound(err) {
			return false, err
		}
		lb, _, err := l.reads.LoadBalancer.GetByID(ctx, l.lb.ID)
		return lb == nil, err
	})
	if err != nil {
		return fmt.Errorf("the Service or its balancer is still there: %w", err)
	}
	return nil
}

// awaitBalancer waits until the run has one balancer, the same as before, that matches the Service.
func (l *life) awaitBalancer(ctx context.Context, algorithm hcloud.LoadBalancerAlgorithmType) error {
	var mismatch error
	_, err := poll(ctx, actionTimeout, func() (bool, error) {
		key := client.ObjectKeyFromObject(l.service)
		l.service = &corev1.Service{}
		if err := l.cluster.Get(ctx, key, l.service); err != nil {
			return false, err
		}
		all, err := l.reads.LoadBalancer.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: l.ownOnly()})
		switch {
		case err != nil:
			return false, err
		case len(all) == 0:
			mismatch = errors.New("there is no balancer")
			return false, nil
		case len(all) > 1 || l.lb != nil && l.lb.ID != all[0].ID:
			return false, errors.New("robotlb created a second balancer")
		}
		l.lb = all[0]
		mismatch = compare(l.service, l.lb, algorithm, l.hasNode)
		return mismatch == nil, nil
	})
	if errors.Is(err, errTimeout) {
		return fmt.Errorf("%w: %w", err, mismatch)
	}
	return err
}

// compare returns the first way in which a balancer, or the status of its Service, is not what the Service asks for.
func compare(service *corev1.Service, lb *hcloud.LoadBalancer, algorithm hcloud.LoadBalancerAlgorithmType, hasNode bool) error {
	for _, port := range service.Spec.Ports {
		if !slices.ContainsFunc(lb.Services, func(s hcloud.LoadBalancerService) bool {
			return s.ListenPort == int(port.Port) && s.DestinationPort == int(port.NodePort)
		}) {
			return fmt.Errorf("no listener forwards port %d to %d", port.Port, port.NodePort)
		}
	}
	switch ingress := service.Status.LoadBalancer.Ingress; {
	case lb.Algorithm.Type != algorithm:
		return fmt.Errorf("the algorithm is %s", lb.Algorithm.Type)
	case len(ingress) != 1 || ingress[0].IP != lb.PublicNet.IPv4.IP.String():
		return fmt.Errorf("the Service does not show the address %s", lb.PublicNet.IPv4.IP)
	case hasNode && len(lb.Targets) != 1:
		return fmt.Errorf("the balancer has %d targets for one node", len(lb.Targets))
	case hasNode && !meta.IsStatusConditionTrue(service.Status.Conditions, desired.ConditionType):
		return fmt.Errorf("the condition %s is not True", desired.ConditionType)
	default:
		return nil
	}
}
