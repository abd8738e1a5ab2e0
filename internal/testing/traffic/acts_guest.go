package main

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/owner"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/traffic/cluster"
)

// deployAsOwner makes the balancer as Terraform would, in front of a Service that is not robotlb's, and grants the other Service its port.
func (t *trial) deployAsOwner(ctx context.Context) error {
	if err := t.createWorkload(ctx); err != nil {
		return err
	}
	t.service.Spec.Type, t.service.Spec.LoadBalancerClass, t.service.Annotations = corev1.ServiceTypeNodePort, nil, nil
	service, err := t.world.Client.CoreV1().Services(namespace).Create(ctx, t.service, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	system, err := t.world.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return err
	}
	port := service.Spec.Ports[0]
	b := hetznersim.Balancer{
		Name:   t.run.balancerName(),
		Labels: map[string]string{owner.LabelGuestCluster: string(system.UID), fmt.Sprint("robotlb/port-", otherPort): string(owner.HolderFor(t.other.key()))},
		Services: []hetznersim.Service{{
			ListenPort: int(port.Port), DestinationPort: int(port.NodePort),
			HealthCheck: hetznersim.HealthCheck{Protocol: hetznersim.TCP, Port: int(port.NodePort), Interval: 3, Timeout: 3, Retries: 2},
		}},
	}
	for number := 1; number <= nodes; number++ {
		b.Targets = append(b.Targets, hetznersim.Target{IP: cluster.PublicIP(number)})
	}
	if _, err := t.world.project.AddBalancer(b); err != nil {
		return err
	}
	return t.awaitHealthy(ctx, nodes)
}

// hostGuest has the other Service arrive as a guest, roll out under its own load, and leave.
func (t *trial) hostGuest(ctx context.Context) error {
	before, _ := t.world.project.Balancer(t.balancer.ID())
	fixtures.Annotations("guest-of", before.Name)(t.other.service)
	if err := t.other.deploy(ctx); err != nil {
		return err
	}
	if err := errors.Join(t.other.showsAddress(ctx), t.rollOutOther(ctx), t.other.deleteService(ctx)); err != nil {
		return err
	}
	if after, _ := t.world.project.Balancer(before.ID); !reflect.DeepEqual(after, before) {
		return fmt.Errorf("the balancer was %+v, and is %+v", before, after)
	}
	return nil
}
