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
	"robotlb/internal/ratelimit"
)

// Apply sends one step for a balancer (nil before Create). It does not wait:
// if the Action has not finished, onDone is called once when it has.
//
// Its error is a *ratelimit.ClosedError, an *Error, or that of Config.BeforeWrite.
func (c *Client) Apply(ctx context.Context, b *balancer.Balancer, step plan.Step, onDone func()) (*Action, error) {
	c.inventory.setDeleting(step, true)
	answer, err := c.dispatch(ctx, b, step)
	if failure, ok := errors.AsType[*Error](err); ok {
		c.recordOutcome(b, step, failure)
	}
	if err != nil {
		c.inventory.setDeleting(step, false)
		return nil, err
	}
	if _, creates := step.(plan.Create); creates && answer.Balancer.ID != 0 {
		c.inventory.expect(answer.Balancer.ID)
	}
	action := &Action{TargetsRefused: answer.targetsRefused, record: func(failure *Error) { c.recordOutcome(b, step, failure) }, onDone: onDone}
	action.turn = ratelimit.TurnOf(ctx)
	c.track(action, answer.Action)
	return action, nil
}

// CheckIdle fails with Busy while any action runs on the balancer, including
// one from before a restart or one that is no longer polled.
func (c *Client) CheckIdle(ctx context.Context, b *balancer.Balancer, doing string) error {
	answer, err := call[schema.ActionListResponse](ctx, c, request{"list_actions", http.MethodGet, balancerPath(b) + "/actions?status=running"})
	if err == nil && len(answer.Actions) > 0 {
		return &Error{Kind: Busy, Doing: doing, Message: "an earlier action is still running on the balancer"}
	}
	return err
}

// recordOutcome brings the cached lists up to date with the end of a step. The failure is nil for success.
func (c *Client) recordOutcome(b *balancer.Balancer, step plan.Step, failure *Error) {
	defer c.inventory.setDeleting(step, false)
	if failure != nil {
		failure.attributeTo(step)
		c.catalogs.invalidateFor(step, failure.Code)
	}
	switch step.(type) {
	case plan.Create:
		// Only a read shows the new balancer's addresses.
	case plan.OrderCertificate, plan.RetryCertificate, plan.DeleteCertificate:
		c.catalogs.certificates.invalidate()
	default:
		if failure == nil {
			c.inventory.record(b, step)
		}
	}
}

// actionAnswer is the part of any write's answer that matters.
type actionAnswer struct {
	Action *schema.Action `json:"action"`
	// Balancer is there after a create.
	Balancer struct {
		ID int64 `json:"id"`
	} `json:"load_balancer"`
	// targetsRefused is for Action.TargetsRefused.
	targetsRefused *Error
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
	case plan.Rename:
		return send[actionAnswer](ctx, c, request{"update_load_balancer", http.MethodPut, balancerPath(b)}, schema.LoadBalancerUpdateRequest{Name: &step.To})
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
