package main

import (
	"context"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
)

var ingress = client.ObjectKey{Namespace: "default", Name: "ingress"}

func (s *demoEnv) guest() []step {
	var host hetznersim.Balancer
	return []step{
		say("Terraform has made the balancer api, with a listener for the API server. Its labels grant port 443 to the Service in ingress.yaml."),
		func(ctx context.Context) (err error) {
			host, err = s.addHost(ctx)
			return err
		},
		s.show("kubectl apply -f ingress.yaml"),
		until(func(ctx context.Context) error { return s.publishes(ctx, ingress, host) }),
		s.show("kubectl get service ingress"),
		say("robotlb added one listener, and no label or target."),
		s.showRequests(hetznersim.OpAddService),
		s.show("kubectl delete service ingress"),
		s.showRequests(hetznersim.OpDeleteService),
		say("The balancer is exactly as Terraform made it."),
		func(context.Context) error {
			if now, _ := s.project.Balancer(host.ID); !reflect.DeepEqual(now, host) {
				return fmt.Errorf("the balancer was %+v, and is %+v", host, now)
			}
			return s.project.DeleteBalancer(host.ID)
		},
	}
}

func (s *demoEnv) addHost(ctx context.Context) (hetznersim.Balancer, error) {
	var system corev1.Namespace
	if err := s.cluster.Get(ctx, client.ObjectKey{Name: "kube-system"}, &system); err != nil {
		return hetznersim.Balancer{}, err
	}
	labels := map[string]string{owner.LabelGuestCluster: string(system.UID), "robotlb/port-443": "default.ingress"}
	fmt.Printf("\n  Its labels: %v\n", labels)
	return s.project.AddBalancer(hetznersim.Balancer{
		Name: "api", Labels: labels, Network: s.project.Balancers()[0].Network,
		Services: []hetznersim.Service{{ListenPort: 6443, DestinationPort: 6443}},
		Targets:  []hetznersim.Target{hetznersim.IPTarget("10.1.0.12"), hetznersim.IPTarget("10.1.0.13")},
	})
}

func (s *demoEnv) publishes(ctx context.Context, key client.ObjectKey, b hetznersim.Balancer) error {
	var service corev1.Service
	if err := s.cluster.Get(ctx, key, &service); err != nil {
		return err
	}
	if shown := service.Status.LoadBalancer.Ingress; len(shown) != 1 || shown[0].IP != b.IPv4.Addr.String() {
		return fmt.Errorf("%s publishes %v, but the balancer is at %s", key.Name, shown, b.IPv4.Addr)
	}
	return nil
}
