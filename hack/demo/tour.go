package main

import (
	"context"
	"fmt"

	"robotlb/internal/notice"
	"robotlb/internal/testing/hetznersim"
)

const showWarnings = "kubectl events --for service/web --types Warning"

func (s *demoEnv) tour(ctx context.Context) error {
	scenes := []struct {
		title string
		steps []step
	}{
		{"See before it acts", s.preview()},
		{"A Service gets its address", s.create()},
		{"A node joins", s.join()},
		{"What is running, and what it costs", s.status()},
		{"A foreign edit costs no request", s.unrelatedEdit()},
		{"A bad annotation changes nothing", s.badAnnotation()},
		{"Hetzner answers 429", s.rateLimit()},
		{"Two Services share a balancer", s.share()},
		{"A guest on Terraform's balancer", s.guest()},
		{"Clean-up", s.cleanUp()},
	}
	for i, scene := range scenes {
		fmt.Printf("\n=== %d. %s ===\n", i+1, scene.title)
		for _, step := range scene.steps {
			if err := step(ctx); err != nil {
				return fmt.Errorf("%s: %w", scene.title, err)
			}
		}
	}
	fmt.Printf("\nAll of it was checked, and cost %d of the project's %d requests an hour. Try it yourself: make playground\n",
		s.project.Count(), hetznersim.RequestsPerHour)
	return nil
}

func (s *demoEnv) preview() []step {
	return []step{
		say("The cluster has two Robot servers, at 10.1.0.11 and 10.1.0.12 in a private network. The operator is running."),
		until(s.operatorHasRead),
		s.showRequests(),
		say("The manifest web.yaml, not applied yet, holds a Service of type LoadBalancer with ports 80 and 443."),
		s.show("robotlb plan -f web.yaml", "create balancer", "10.1.0.11", "10.1.0.12"),
		s.showRequests(),
	}
}

func (s *demoEnv) create() []step {
	return []step{
		s.show("kubectl apply -f web.yaml"),
		until(s.conditionIs(notice.BalancerReady)),
		s.servesAll(web),
		s.show("kubectl get service web"),
		say("One request made the whole balancer: network, listeners and targets."),
		s.showRequests(hetznersim.OpCreateBalancer),
		s.showBalancer("10.1.0.11", "10.1.0.12"),
	}
}

func (s *demoEnv) join() []step {
	return []step{
		s.show("kubectl apply -f robot-3.yaml"),
		until(s.reported(notice.BalancerChanged, "10.1.0.13")),
		until(s.conditionIs(notice.BalancerReady)),
		s.showRequests(hetznersim.OpAddTarget),
		s.showBalancer("10.1.0.11", "10.1.0.12", "10.1.0.13"),
	}
}

func (s *demoEnv) status() []step {
	return []step{
		say("The simulator lets robot-2 fail its health check. Its prices are only illustrative."),
		s.withFailingCheck("10.1.0.12", s.show("robotlb status --unhealthy", "2/3", "10.1.0.12")),
		s.showRequests(),
	}
}

func (s *demoEnv) unrelatedEdit() []step {
	return []step{
		s.editAndAwaitSkip(s.show("kubectl annotate service web example.com/owner=shop")),
		s.editAndAwaitSkip(s.show("kubectl label node robot-1 example.com/rack=r7")),
		say("robotlb looked at the Service after each edit, and found nothing changed that it acts on."),
		s.showNoRequests,
	}
}

func (s *demoEnv) badAnnotation() []step {
	return []step{
		s.show("kubectl annotate service web robotlb/lb-algorithm=fastest"),
		until(s.conditionIs(notice.InvalidAnnotation)),
		until(s.reported(notice.SyncLoadBalancerFailed, "fastest")),
		s.show(showWarnings, "robotlb/lb-algorithm", "fastest", "round-robin"),
		s.showNoRequests,
		s.servesAll(web),
		say("The Service has kept its address. Once the value is corrected, the change is made in place."),
		s.show("kubectl annotate service web robotlb/lb-algorithm=round-robin --overwrite"),
		until(s.conditionIs(notice.BalancerReady)),
		s.showRequests(hetznersim.OpChangeAlgorithm),
	}
}

func (s *demoEnv) rateLimit() []step {
	return []step{
		say("Another client of the project uses up the request budget, just as a node leaves."),
		s.whileDrained(
			s.show("kubectl delete node robot-1"),
			until(s.reported(notice.RateLimited, "")),
		),
		s.show(showWarnings, string(notice.RateLimited)),
		say("The simulator refills the budget. After a pause of 5 s, robotlb goes on by itself."),
		until(s.reported(notice.BalancerChanged, "10.1.0.11")),
		until(s.conditionIs(notice.BalancerReady)),
		s.showRequests(hetznersim.OpRemoveTarget),
		s.pausedAfter429,
		s.showBalancer("10.1.0.12", "10.1.0.13"),
	}
}

func (s *demoEnv) share() []step {
	return []step{
		say("The Service web opens its balancer to a group, and keeps its address. The Service in mqtt.yaml names the same group."),
		s.show("kubectl annotate service web robotlb/shared-balancer=edge"),
		until(s.isShared),
		s.show("kubectl apply -f mqtt.yaml"),
		until(s.servesAll(web, mqtt)),
		s.show("kubectl get service web mqtt"),
		s.showRequests(hetznersim.OpUpdateBalancer, hetznersim.OpUpdateBalancer, hetznersim.OpAddService),
		s.show("robotlb status", "default/mqtt", "shared"),
		say("A member that goes takes only its own listener along."),
		s.show("kubectl delete service mqtt"),
		s.servesAll(web),
		s.showRequests(hetznersim.OpDeleteService, hetznersim.OpUpdateBalancer),
	}
}

func (s *demoEnv) cleanUp() []step {
	return []step{
		say("The finalizer holds the Service until its balancer is gone, so nothing is left to be billed."),
		s.show("kubectl delete service web"),
		s.nothingLeft,
		s.showRequests(hetznersim.OpDeleteBalancer),
	}
}

// whileDrained runs steps with no request budget left, and then refills it.
func (s *demoEnv) whileDrained(steps ...step) step {
	return func(ctx context.Context) error {
		defer s.project.SetRemaining(hetznersim.RequestsPerHour)
		defer s.project.Drain(ctx, 0)()
		for _, step := range steps {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// withFailingCheck runs a step while a target is unhealthy.
func (s *demoEnv) withFailingCheck(address string, then step) step {
	return func(ctx context.Context) error {
		target := hetznersim.IPTarget(address)
		s.project.SetHealth(0, target, hetznersim.Health{Status: hetznersim.Unhealthy, Detail: "layer4_no_connection"})
		defer s.project.SetHealth(0, target, hetznersim.Health{Status: hetznersim.Healthy})
		return then(ctx)
	}
}
