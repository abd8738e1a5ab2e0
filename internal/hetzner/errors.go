package hetzner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"robotlb/internal/notice"
	"robotlb/internal/plan"
	"robotlb/internal/ratelimit"
)

// Kind says what a caller can do about an Error.
type Kind int

// The kinds.
const (
	// Unavailable means no usable answer. A write may have happened.
	Unavailable Kind = iota
	// Unauthorized means that the token is unknown or may not write.
	Unauthorized
	// Busy means that another action holds the balancer.
	Busy
	// Outdated means that the balancer is not as it was read. Often the step
	// is done already, which a new read shows.
	Outdated
	// Refused means that this step was turned down, and others may work.
	Refused
	// TargetRefused means that the target would be refused for any balancer.
	TargetRefused
	// Failed means that the action was accepted and then failed.
	Failed
	// Stuck means that the action was still running at its deadline.
	Stuck
	// Lost means that the action's end is unknown.
	Lost
)

// Error is a request or an action that did not succeed. Its text is the same
// for the same cause, and never holds the token.
type Error struct {
	Kind Kind
	// Doing completes "could not ...".
	Doing   string
	Code    string
	Message string
	// Write says that the request itself failed, and was no read.
	Write bool
	// Late says that the request was accepted, and its action is what went wrong.
	Late bool
	// TargetFix says what to do about a TargetRefused. It does not name the target.
	TargetFix string
	// limitFix says what to do if the step has met a limit.
	limitFix string
}

func (e *Error) Error() string {
	return fmt.Sprintf("could not %s: %s", e.Doing, e.cause())
}

func (e *Error) cause() string {
	if e.Code == "" {
		return e.Message
	}
	return fmt.Sprintf("%s (%s)", e.Message, e.Code)
}

// attributeTo completes an error with what follows from the step that caused it.
func (e *Error) attributeTo(step plan.Step) {
	e.Doing, e.limitFix = plan.Title(step), limitFix(step)
	add, isAdd := step.(plan.AddTarget)
	if !isAdd {
		return
	}
	e.TargetFix = targetFixes[e.Code]
	if e.Code == "not_found" && add.Target.Server != 0 {
		e.TargetFix = "the cloud server must be in the token's project"
	}
	if e.TargetFix != "" {
		e.Kind = TargetRefused
	}
}

// NeedsRead reports whether the balancer may differ from the cached one after this error.
func (e *Error) NeedsRead() bool {
	refused := e.Kind == Refused || e.Kind == TargetRefused || e.Kind == Unauthorized
	return !refused || e.Late || e.Code == "not_found"
}

// MayBeDueToTargets reports whether a create may have failed because of the targets in it.
func (e *Error) MayBeDueToTargets() bool {
	return targetFixes[e.Code] != "" || slices.Contains([]string{
		"load_balancer_not_attached_to_network", "load_balancer_public_interface_disabled", "target_already_defined",
		"robot_unavailable", "service_error", "unsupported_error", "not_found",
	}, e.Code)
}

// Explain implements notice.Explainer.
func (e *Error) Explain() notice.Notice {
	reason, fix := notice.HetznerRefused, "Check the Service's robotlb/ annotations against that reason."
	switch {
	case e.Kind == Unauthorized:
		reason, fix = notice.TokenRefused, "Give robotlb a Read & Write API token of the right project, in ROBOTLB_HCLOUD_TOKEN or the file of ROBOTLB_HCLOUD_TOKEN_FILE."
	case e.Code == "resource_limit_exceeded":
		reason, fix = notice.QuotaExceeded, cmp.Or(e.limitFix, "Ask Hetzner for a higher limit.")
	case e.Kind == TargetRefused:
		fix = "To fix that: " + e.TargetFix + "."
	case e.Kind == Stuck:
		reason, fix = notice.ActionStuck, "robotlb reads the balancer again and continues. If it stays locked, contact Hetzner's support."
	case e.Kind == Failed:
		reason, fix = notice.ActionFailed, "robotlb tries again. If this repeats, see the balancer's activity in the Hetzner Console."
	case e.Kind == Unavailable || e.Kind == Busy || e.Kind == Lost || e.Code == "robot_unavailable":
		reason, fix = notice.HetznerUnavailable, "robotlb tries again. If this lasts, check Hetzner's status page and the Pod's connectivity to the API."
	}
	if specific, ok := fixes[e.Code]; ok {
		fix = specific
	}
	return notice.New(reason, "Could not %s: %s. %s", e.Doing, e.cause(), fix)
}

// limitFix goes by the step, because Hetzner has one code for all limits and does not document their names.
func limitFix(step plan.Step) string {
	switch step.(type) {
	case plan.Create:
		return "The account's quota of balancers, 20 by default, counts all its projects. " +
			"Delete unused balancers (robotlb status lists this cluster's), or ask Hetzner for a higher limit."
	case plan.OrderCertificate:
		return "The account's quota of certificates is reached. Delete unused certificates (hcloud certificate list), or ask Hetzner for a higher limit."
	case plan.AddTarget:
		return "The balancer's type has no room for more targets. Remove targets that were added by hand, narrow robotlb/node-selector, " +
			"or set robotlb/balancer-type to a larger type if there is one."
	case plan.AddListener, plan.UpdateListener:
		return "The balancer's type has no room for more. Use fewer ports or certificates, or set robotlb/balancer-type to a larger type if there is one."
	}
	return ""
}

var fixes = map[string]string{
	"no_subnet_available":        "The network needs a subnet of type cloud with a free address; add one.",
	"ip_not_available":           "Choose another robotlb/lb-private-ip.",
	"resource_unavailable":       "Hetzner cannot supply this now. Wait, or choose another robotlb/lb-location or robotlb/balancer-type.",
	"uniqueness_error":           "The name is taken; choose another with robotlb/balancer.",
	"invalid_load_balancer_type": "Hetzner does not allow this change of type; set robotlb/balancer-type to the balancer's present one.",
}

// targetFixes lists the codes for which the target is at fault, and not the balancer.
var targetFixes = map[string]string{
	"ip_not_owned":                        "a public target must be a Robot server of the account that owns the project",
	"ip_not_in_vswitch_subnet":            "give the node an address in the network's vSwitch subnet",
	"network_has_no_vswitch_subnet":       "add a subnet of type vswitch to the network",
	"cloud_resource_ip_not_allowed":       "a cloud server can be a target only in its own project, and only for a Service with IPv4 in its ipFamilies",
	"resolve_cloud_private_targets_error": "attach the cloud server to the balancer's network",
	"resolve_cloud_public_targets_error":  "give the cloud server a public IPv4 address, or use a network",
	"missing_ipv4":                        "give the cloud server a public IPv4 address, or use a network",
	"server_not_attached_to_network":      "attach the cloud server to the balancer's network",
	"ip_not_assigned_to_server":           "check the cloud server's addresses",
	"invalid_input":                       "check the node's address, and that a cloud server is in the token's project and the balancer's network zone",
}

var kindsByCode = map[string]Kind{
	"unauthorized":   Unauthorized,
	"forbidden":      Unauthorized,
	"token_readonly": Unauthorized,
	"maintenance":    Unavailable,
	"locked":         Busy,
	"conflict":       Busy,
	// It concerns only IP targets, so the other steps can go on.
	"robot_unavailable": Refused,

	"not_found":                      Outdated,
	"load_balancer_target_not_found": Outdated,
	"target_already_defined":         Outdated,
	"source_port_already_used":       Outdated,
	"load_balancer_already_attached": Outdated,
	"uniqueness_error":               Outdated,
	"service_error":                  Outdated,
	"protected":                      Outdated,
}

// classify turns whatever went wrong into an *Error or a *ratelimit.ClosedError.
func (c *Client) classify(r request, response *hcloud.Response, err error) error {
	if closed, ok := errors.AsType[*ratelimit.ClosedError](err); ok {
		return closed
	}
	failure := &Error{Kind: Unavailable, Doing: strings.ReplaceAll(r.operation, "_", " "), Message: transportCause(err), Write: r.method != http.MethodGet}
	status := 0
	if response != nil && response.Response != nil {
		status = response.StatusCode
	}
	if apiErr, ok := errors.AsType[hcloud.Error](err); ok {
		failure.Code, failure.Message = string(apiErr.Code), apiMessage(apiErr)
		if kind, known := kindsByCode[failure.Code]; known {
			failure.Kind = kind
		} else if status < http.StatusInternalServerError {
			failure.Kind = Refused
		}
	} else if status == http.StatusUnauthorized {
		failure.Kind = Unauthorized
	}
	failure.Code, failure.Message = c.sanitize(failure.Code), c.sanitize(failure.Message)
	return failure
}

// sanitize makes text from Hetzner fit for an event, a log and a terminal: one short line, with no
// token and no control characters.
func (c *Client) sanitize(text string) string {
	return notice.Cut(notice.Escape(strings.Join(strings.Fields(redact(text, c.token())), " ")), 400)
}

func apiMessage(apiErr hcloud.Error) string {
	message := strings.TrimSuffix(apiErr.Message, ".")
	if details, ok := apiErr.Details.(hcloud.ErrorDetailsInvalidInput); ok {
		for _, field := range details.Fields {
			message += fmt.Sprintf("; %s: %s", field.Name, strings.Join(field.Messages, ", "))
		}
	}
	return message
}

// transportCause leaves out URLs and local ports, which differ between
// attempts and would make every retry look like a new cause.
func transportCause(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "the Hetzner API did not answer in time"
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Sprintf("the answer is larger than the limit of %d MiB; check ROBOTLB_HCLOUD_ENDPOINT", tooLarge.Limit>>20)
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		return "no connection to the Hetzner API: " + opErr.Err.Error()
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return "no answer from the Hetzner API: " + urlErr.Err.Error()
	}
	return "no usable answer from the Hetzner API: " + strings.TrimPrefix(err.Error(), "hcloud: ")
}
