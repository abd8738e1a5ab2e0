package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

const (
	small = "lb11"
	large = "lb21"

	usesNetwork = ", in the run's network"
	usesServer  = ", with your server as its target"
)

// experiments run in this order. The last uses up the requests, so it runs after the clean-up.
var experiments = []experiment{
	creation, actions, deletion, downgrade, longTimeout, labelLimit,
	badTarget, inlineTargets, targetWithoutIPv4, targetWhilePrivate, targetAbroad, targetSpelling,
	leaveNetwork, detachWithTargets, vSwitchSubnet,
	uploadedCertificate, managedCertificate,
	proxyHeader, checkRequest, firstCheck, removal, changedListener,
	serviceLife, exhaustedBudget,
}

func experimentNames() (names []string) {
	for _, e := range experiments {
		names = append(names, e.name)
	}
	return names
}

// experiment answers some questions with at most one balancer, which is deleted before the next one starts.
type experiment struct {
	name      string
	questions []question
	// needs is nil if a token is enough.
	needs *need
	// balancerType is empty for an experiment that creates nothing.
	balancerType string
	abroad       bool
	// alsoUses continues the experiment's line in the announcement.
	alsoUses string
	run      func(*trial, context.Context) error
}

// question is one row of the table. Its switch is a field of hetznersim.Switches or lbmodel.Behaviour.
type question struct{ text, simSwitch string }

// unanswerable are about failures on Hetzner's side, which a client cannot cause.
var unanswerable = []question{
	{"Does a create whose action fails leave a balancer?", "FailedCreateLeavesBalancer"},
	{"Does a write happen when its answer is lost, and how late?", ""},
}

// need is something that only the user can provide.
type need struct {
	flag string
	met  func(*project) bool
}

var (
	needsResponder = &need{"-responder", func(p *project) bool { return p.cfg.responder.IsValid() }}
	needsRobot     = &need{"-responder on a Robot server", func(p *project) bool { return p.cfg.responder.IsValid() && p.responderServer == nil }}
	needsVSwitch   = &need{"-vswitch", func(p *project) bool { return p.cfg.vSwitch != 0 }}
)

func (p *project) whySkipped(e experiment) string {
	switch {
	case p.cfg.only != nil && !slices.Contains(p.cfg.only, e.name):
		return "left out by -only"
	case e.needs != nil && !e.needs.met(p):
		return "needs " + e.needs.flag
	case p.locationOf(e) == nil:
		return "Hetzner lists no location for it"
	default:
		return ""
	}
}

// runAll returns a row for every question, however the run ends. Its error is that of the clean-up.
func (p *project) runAll(ctx context.Context) ([]row, error) {
	rows, err := p.runAndCleanUp(ctx, experiments[:len(experiments)-1])
	rows = append(rows, p.runOne(ctx, experiments[len(experiments)-1])...)
	return append(rows, rowsWithout(unanswerable, notRun, "a client cannot cause this")...), err
}

func (p *project) runAndCleanUp(ctx context.Context, creating []experiment) (rows []row, err error) {
	defer func() {
		err = p.cleanUp(ctx)
		p.cannotDelete = err != nil
	}()
	for _, e := range creating {
		rows = append(rows, p.runOne(ctx, e)...)
	}
	return rows, nil
}

func (p *project) runOne(ctx context.Context, e experiment) []row {
	switch reason := p.whySkipped(e); {
	case reason != "":
		return rowsWithout(e.questions, notRun, reason)
	case ctx.Err() != nil:
		return rowsWithout(e.questions, notRun, "interrupted")
	case p.cannotDelete:
		return rowsWithout(e.questions, notRun, "something could not be deleted")
	}
	p.sayf("Running %s", e.name)
	t := &trial{project: p, experiment: e, found: map[question]row{}}
	err := e.run(t, ctx)
	if e.balancerType != "" {
		// The clean-up at the end tries again, and reports the error.
		p.cannotDelete = p.sweep(ctx, p.ownBalancers, p.ownCertificates) != nil
	}
	state, reason := unsettled, "Hetzner was too quick to tell"
	switch {
	case err != nil && ctx.Err() != nil:
		state, reason = notRun, "interrupted"
	case err != nil:
		p.sayf("  failed: %v", err)
		state = failed
		reason, _, _ = strings.Cut(e.name+": "+err.Error(), "\n")
	}
	rows := rowsWithout(e.questions, state, reason)
	for i, q := range e.questions {
		if answered, ok := t.found[q]; ok {
			rows[i] = answered
		}
	}
	return rows
}

// trial is an experiment in progress. A question that it leaves open counts as not settled.
type trial struct {
	*project
	experiment experiment
	lb         *hcloud.LoadBalancer
	found      map[question]row
}

// answer records what was seen, and the value of the question's switch that behaves that way.
func (t *trial) answer(q question, value fmt.Stringer, format string, args ...any) {
	t.found[q] = row{question: q, state: settled, answer: fmt.Sprintf(format, args...), value: value.String()}
}

// recommend adds to an answer what the user may now turn on.
func (t *trial) recommend(q question, setting string) {
	answered := t.found[q]
	answered.turnOn = setting
	t.found[q] = answered
}

// answerAccepted records whether Hetzner took a request, for a switch that has the given value if it does.
func (t *trial) answerAccepted(q question, ifAccepted onOff, outcome error) error {
	code, err := refusal(outcome)
	switch {
	case err != nil:
		return err
	case code == "":
		t.answer(q, ifAccepted, "yes")
	default:
		t.answer(q, !ifAccepted, "no: %s", code)
	}
	return nil
}

// The kinds of value that a switch has, besides time.Duration.
type (
	onOff    bool
	constant string
)

func (v onOff) String() string    { return fmt.Sprint(bool(v)) }
func (v constant) String() string { return string(v) }

func rounded(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }
