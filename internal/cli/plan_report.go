package cli

import (
	"fmt"
	"slices"
	"strings"

	"robotlb/internal/cli/preview"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/plan"
)

// planReport is the output of plan. Scripts read its JSON, so fields are only
// ever added, and no array is null.
type planReport struct {
	Offline  bool            `json:"offline"`
	Setup    setupReport     `json:"setup"`
	Services []servicePlan   `json:"services"`
	Closings []closingReport `json:"closings"`
	Summary  planSummary     `json:"summary"`
	Settings settingsReport  `json:"settings"`
}

// serviceAction summarizes one Service's plan in a word. It is the action field of the JSON output.
type serviceAction string

const (
	actionCreate    serviceAction = "create"
	actionAdopt     serviceAction = "adopt"
	actionChange    serviceAction = "change"
	actionDelete    serviceAction = "delete"
	actionRetain    serviceAction = "retain"
	actionUnchanged serviceAction = "unchanged"
	actionValid     serviceAction = "valid"
	actionIgnored   serviceAction = "ignored"
	actionError     serviceAction = "error"
)

type servicePlan struct {
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Source    string          `json:"source"`
	Action    serviceAction   `json:"action"`
	Balancer  *balancerReport `json:"balancer"`
	Changes   []changeReport  `json:"changes"`
	Error     *notice.Notice  `json:"error"`
	Warnings  []notice.Notice `json:"warnings"`
	Notes     []string        `json:"notes"`
}

// changeReport is a plan.Change with every field present.
type changeReport struct {
	Action  plan.Action    `json:"action"`
	Subject string         `json:"subject"`
	Details []detailReport `json:"details"`
}

type detailReport struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// planSummary counts Services, except that Errors and Warnings also count those about the
// cluster-wide defaults, and that Close counts ports.
type planSummary struct {
	Create    int `json:"create"`
	Adopt     int `json:"adopt"`
	Change    int `json:"change"`
	Delete    int `json:"delete"`
	Retain    int `json:"retain"`
	Unchanged int `json:"unchanged"`
	Valid     int `json:"valid"`
	Ignored   int `json:"ignored"`
	Close     int `json:"close"`
	Errors    int `json:"errors"`
	Warnings  int `json:"warnings"`
}

func (s *planSummary) changes() int {
	return s.Create + s.Adopt + s.Change + s.Delete + s.Retain + s.Close
}

func (s *planSummary) count(v serviceAction) {
	counters := map[serviceAction]*int{
		actionCreate: &s.Create, actionAdopt: &s.Adopt, actionChange: &s.Change, actionDelete: &s.Delete, actionRetain: &s.Retain,
		actionUnchanged: &s.Unchanged, actionValid: &s.Valid, actionIgnored: &s.Ignored, actionError: &s.Errors,
	}
	*counters[v]++
}

func newPlanReport(f prediction, offline bool) planReport {
	report := planReport{Offline: offline, Setup: newSetupReport(f.setup), Settings: f.settings, Services: []servicePlan{}, Closings: []closingReport{}}
	report.Summary.Warnings = len(f.setup.Warnings)
	if f.setup.Problem != nil {
		report.Summary.Errors++
	}
	priced := pricedBalancers{}
	for _, outcome := range f.outcomes {
		service := newServicePlan(outcome, offline)
		priced.countOnce(service.Balancer, outcome.Group)
		report.Services = append(report.Services, service)
		report.Summary.count(service.Action)
		report.Summary.Warnings += len(service.Warnings)
	}
	for _, stray := range f.strays {
		report.Closings = append(report.Closings, newClosingReport(stray))
	}
	report.Summary.Close = len(report.Closings)
	return report
}

func newServicePlan(o preview.Outcome, offline bool) servicePlan {
	service := servicePlan{
		Namespace: o.Service.Namespace, Name: o.Service.Name, Source: o.Source,
		Action: actionOf(o, offline), Balancer: newBalancerReport(o.Balancer),
		Changes: []changeReport{}, Error: o.Failure, Warnings: orEmpty(o.Warnings), Notes: orEmpty(o.Notes),
	}
	for _, change := range o.Changes {
		details := make([]detailReport, len(change.Details))
		for i, detail := range change.Details {
			details[i] = detailReport(detail)
		}
		service.Changes = append(service.Changes, changeReport{change.Action, change.Subject, details})
	}
	if last, reported := o.LastReport(); reported {
		service.Notes = append(service.Notes, fmt.Sprintf("The operator last reported %s: %s", last.Reason, last.Message))
	}
	return service
}

func actionOf(o preview.Outcome, offline bool) serviceAction {
	switch {
	case o.Failure != nil:
		return actionError
	case o.Role == desired.Ignore:
		return actionIgnored
	case offline:
		return actionValid
	case len(o.Changes) == 0:
		return actionUnchanged
	}
	for _, action := range []plan.Action{plan.ActionDelete, plan.ActionRetain, plan.ActionCreate, plan.ActionAdopt} {
		if slices.ContainsFunc(o.Changes, func(c plan.Change) bool { return c.Action == action }) {
			return serviceAction(action)
		}
	}
	return actionChange
}

func (r planReport) render(p *printer) {
	r.Setup.render(p)
	for _, service := range r.Services {
		service.render(p)
	}
	renderClosings(p, r.Closings)
	r.Settings.render(p)
	p.gap()
	p.line(styled(bold, r.summary()))
}

var actionStyles = map[serviceAction]style{
	actionCreate: green, actionValid: green, actionAdopt: yellow, actionChange: yellow, actionRetain: yellow, actionDelete: red, actionError: red,
}

func (s servicePlan) render(p *printer) {
	hasBody := len(s.Changes)+len(s.Warnings)+len(s.Notes) > 0 || s.Error != nil
	if s.Action == actionIgnored && !hasBody {
		return
	}
	if hasBody {
		p.gap()
		defer p.gap()
	}
	var about string
	if b := s.Balancer; b != nil {
		about = fmt.Sprintf(" (%s)", strings.TrimSuffix(fmt.Sprintf("balancer %q, %s", b.Name, b.address()), ", "))
		if b.SharedBalancer != "" {
			about += ", shared as " + b.SharedBalancer
		}
	}
	p.line(styled(bold, s.Namespace+"/"+s.Name), plain(": "), styled(actionStyles[s.Action], string(s.Action)), plain(about))
	if hasBody && s.Source != "" {
		p.line(styled(faint, "  from "+s.Source))
	}
	for _, change := range s.Changes {
		change.render(p)
	}
	p.notices(s.Error, s.Warnings)
	for _, note := range s.Notes {
		p.line(styled(faint, "  note: "), plain(note))
	}
}

func (c changeReport) render(p *printer) {
	sign := styled(yellow, "  ~ "+string(c.Action))
	switch c.Action {
	case plan.ActionCreate, plan.ActionAdd:
		sign = styled(green, "  + "+string(c.Action))
	case plan.ActionDelete, plan.ActionRemove:
		sign = styled(red, "  - "+string(c.Action))
	default:
	}
	if len(c.Details) == 1 {
		p.line(sign, plain(fmt.Sprintf(" %s: %s", c.Subject, plan.Detail(c.Details[0]))))
		return
	}
	p.line(sign, plain(" "+c.Subject))
	for _, detail := range c.Details {
		p.line(plain("      " + plan.Detail(detail).String()))
	}
}

func (r planReport) summary() string {
	s := r.Summary
	var parts []string
	for _, part := range []struct {
		count int
		text  string
	}{
		{s.Create, "to create"}, {s.Adopt, "to adopt"}, {s.Change, "to change"}, {s.Delete, "to delete"}, {s.Retain, "to retain"},
		{s.Close, plural(s.Close, "port") + " to close"}, {s.Unchanged, "unchanged"}, {s.Valid, "valid"}, {s.Ignored, "not for robotlb"},
		{s.Errors, plural(s.Errors, "error")}, {s.Warnings, plural(s.Warnings, "warning")},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", part.count, part.text))
		}
	}
	if len(r.Services) == 0 {
		parts = slices.Insert(parts, 0, "no Service for robotlb")
	}
	if r.Offline {
		return "Checked offline: " + strings.Join(parts, ", ") + "."
	}
	return "Plan: " + strings.Join(parts, ", ") + "."
}
