package hetzner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
)

// Apply sends one step for a balancer (nil before Create). It does not wait:
// if the Action has not finished, wake is called once when it has.
//
// Its errors are ErrReplan, a *ratelimit.ClosedError, or an *Error.
func (c *Client) Apply(ctx context.Context, b *balancer.Balancer, step plan.Step, wake func()) (*Action, error) {
	release, err := c.takeTurn(ctx, b, step)
	if err != nil {
		return nil, err
	}
	defer release()

	answer, err := c.dispatch(ctx, b, step)
	if failure, ok := errors.AsType[*Error](err); ok {
		c.learn(b, step, failure)
	}
	if err != nil {
		return nil, err
	}
	action := &Action{learn: func(failure *Error) { c.learn(b, step, failure) }, wake: wake}
	c.follow(action, answer.Action)
	return action, nil
}

// CheckIdle fails with Busy while any action runs on the balancer, be it one
// from before a restart or one that was given up on.
func (c *Client) CheckIdle(ctx context.Context, b *balancer.Balancer, next plan.Step) error {
	answer, err := call[schema.ActionListResponse](ctx, c, request{"list_actions", http.MethodGet, balancerPath(b) + "/actions?status=running"})
	if err == nil && len(answer.Actions) > 0 {
		return &Error{Kind: Busy, Doing: plan.Title(next), Message: "an earlier action is still running on the balancer"}
	}
	return err
}

// NeedsRead reports whether a step's outcome is known only from a new read.
func NeedsRead(step plan.Step) bool {
	switch step := step.(type) {
	case plan.Create, plan.Attach:
		return true
	case plan.SetPublic:
		return step.On
	case plan.SetLabels:
		// Labels have no compare-and-swap, so another cluster may have claimed it in the same moment.
		return step.Purpose == plan.ToAdopt
	}
	return false
}

// takeTurn orders steps of different Services that bear on each other.
func (c *Client) takeTurn(ctx context.Context, b *balancer.Balancer, step plan.Step) (release func(), err error) {
	switch step := step.(type) {
	case plan.AddTarget:
		route := plan.RouteTo(step.Target, b.Network)
		return c.targetTrials.join(ctx, route, func() bool { return c.refusals.snapshot()[route] != "" })
	case plan.Create:
		if !hasPrivateTargets(step) {
			break
		}
		refused := func() bool { return c.inline.refused(c.clock.Now()) }
		if refused() {
			return nil, ErrReplan
		}
		return c.createTrials.join(ctx, struct{}{}, refused)
	case plan.SetLabels:
		// Two Services can both have a claim on one of the Rust robotlb's balancers.
		key := strconv.FormatInt(b.ID, 10)
		c.labelLocks.LockKey(key)
		release = func() { _ = c.labelLocks.UnlockKey(key) }
		if c.inventory.hasLabels(b.ID, step.Balancer.Labels) {
			return release, nil
		}
		release()
		return nil, ErrReplan
	}
	return func() {}, nil
}

// learn takes in the end of a step: nil for success.
func (c *Client) learn(b *balancer.Balancer, step plan.Step, failure *Error) {
	if failure != nil {
		failure.Doing = plan.Title(step)
		if failure.Code == "not_found" || failure.Code == "invalid_input" {
			c.catalogs.suspect(step)
		}
	}
	switch step := step.(type) {
	case plan.Create:
		if failure != nil && failure.Late && blamesTargets(failure) && hasPrivateTargets(step) {
			c.inline.learn(failure.Code, c.clock.Now())
		}
		return
	case plan.OrderCertificate, plan.RetryCertificate, plan.DeleteCertificate:
		c.catalogs.certificates.invalidate()
		return
	case plan.AddTarget:
		c.learnOfTarget(plan.RouteTo(step.Target, b.Network), failure)
	}
	if failure == nil {
		c.inventory.record(b, step)
	}
}

func (c *Client) learnOfTarget(route plan.Route, failure *Error) {
	if failure == nil {
		c.refusals.accept(route)
		return
	}
	fix, blamed := targetFixes[failure.Code]
	if failure.Code == "not_found" && route.Target.Server != 0 {
		fix, blamed = "check that the node's provider ID names a server of this project", true
	}
	if blamed {
		failure.Kind = TargetRefused
		// Hetzner's message names the address; without it, nodes of one cause share one warning.
		c.refusals.refuse(route, failure, fmt.Sprintf("Hetzner answers %s; %s", failure.Code, fix))
		c.inline.explain(failure.Code)
	}
}

// actionAnswer is the part of any write's answer that matters.
type actionAnswer struct {
	Action *schema.Action `json:"action"`
}

func (c *Client) dispatch(ctx context.Context, b *balancer.Balancer, step plan.Step) (actionAnswer, error) {
	switch step := step.(type) {
	case plan.Create:
		return c.create(ctx, step)
	case plan.Delete:
		return call[actionAnswer](ctx, c, request{"delete_load_balancer", http.MethodDelete, balancerPath(b)})
	case plan.SetLabels:
		body := schema.LoadBalancerUpdateRequest{Labels: new(map[string]string(step.To))}
		return send[actionAnswer](ctx, c, request{"update_load_balancer", http.MethodPut, balancerPath(b)}, body)
	case plan.OrderCertificate:
		// A certificate's action lasts as long as its issuance, which its status tells more cheaply.
		body := schema.CertificateCreateRequest{Name: step.Name, Type: "managed", DomainNames: step.Domains, Labels: new(map[string]string(step.Labels))}
		_, err := send[struct{}](ctx, c, request{"create_certificate", http.MethodPost, "/certificates"}, body)
		return actionAnswer{}, err
	case plan.RetryCertificate:
		_, err := call[struct{}](ctx, c, request{"retry_certificate", http.MethodPost, certificatePath(step.Certificate) + "/actions/retry"})
		return actionAnswer{}, err
	case plan.DeleteCertificate:
		return call[actionAnswer](ctx, c, request{"delete_certificate", http.MethodDelete, certificatePath(step.Certificate)})
	default:
		return c.dispatchAction(ctx, b, step)
	}
}

func (c *Client) dispatchAction(ctx context.Context, b *balancer.Balancer, step plan.Step) (actionAnswer, error) {
	action := func(name string) request { return request{name, http.MethodPost, balancerPath(b) + "/actions/" + name} }
	switch step := step.(type) {
	case plan.AddTarget:
		return send[actionAnswer](ctx, c, action("add_target"), fromTarget(step.Target))
	case plan.RemoveTarget:
		return send[actionAnswer](ctx, c, action("remove_target"), identifyTarget(step.Target))
	case plan.AddListener:
		return send[actionAnswer](ctx, c, action("add_service"), fromListener(step.Listener))
	case plan.UpdateListener:
		return send[actionAnswer](ctx, c, action("update_service"), fromListener(step.To))
	case plan.RemoveListener:
		return send[actionAnswer](ctx, c, action("delete_service"), schema.LoadBalancerDeleteServiceRequest{ListenPort: step.Listener.Port})
	case plan.Attach:
		return send[actionAnswer](ctx, c, action("attach_to_network"), fromAttach(step))
	case plan.Detach:
		return send[actionAnswer](ctx, c, action("detach_from_network"), schema.LoadBalancerActionDetachFromNetworkRequest{Network: step.Network})
	case plan.ChangeAlgorithm:
		return send[actionAnswer](ctx, c, action("change_algorithm"), schema.LoadBalancerActionChangeAlgorithmRequest{Type: string(step.To)})
	case plan.ChangeType:
		return send[actionAnswer](ctx, c, action("change_type"), schema.LoadBalancerActionChangeTypeRequest{LoadBalancerType: schema.IDOrName{Name: step.To.Name}})
	case plan.Protect:
		return send[actionAnswer](ctx, c, action("change_protection"), schema.LoadBalancerActionChangeProtectionRequest{Delete: new(true)})
	case plan.SetReverseDNS:
		return send[actionAnswer](ctx, c, action("change_dns_ptr"), schema.LoadBalancerActionChangeDNSPtrRequest{IP: step.Address(b).IP.String(), DNSPtr: omitZero(step.To)})
	case plan.SetPublic:
		if step.On {
			return call[actionAnswer](ctx, c, action("enable_public_interface"))
		}
		return call[actionAnswer](ctx, c, action("disable_public_interface"))
	default:
		return actionAnswer{}, fmt.Errorf("no request is known for the step %q", plan.Title(step))
	}
}

func balancerPath(b *balancer.Balancer) string {
	return "/load_balancers/" + strconv.FormatInt(b.ID, 10)
}

func certificatePath(c balancer.Certificate) string {
	return "/certificates/" + strconv.FormatInt(c.ID, 10)
}
