package cli

import (
	"fmt"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/adoption"
	"robotlb/internal/cli/preview"
	"robotlb/internal/desired"
)

// adoptReport is what adopt shows before it asks.
type adoptReport struct {
	moves    []adoption.Move
	without  []balancer.Key
	outcomes map[balancer.Key]preview.Outcome
	// balancers are the project's, as they are now.
	balancers []*balancer.Balancer
	settings  settingsReport
}

func (r adoptReport) changesAnything() bool {
	return slices.ContainsFunc(r.moves, func(m adoption.Move) bool { return !m.IsLabelled() || len(m.NodePorts) > 0 })
}

func (r adoptReport) render(p *printer) {
	for _, m := range r.moves {
		p.gap()
		r.renderMove(p, m)
	}
	p.gap()
	for _, key := range r.without {
		p.line(styled(bold, key.String()), plain(" stays as it is: it has no namesake with a balancer there."))
	}
	r.settings.render(p)
}

func (r adoptReport) renderMove(p *printer, m adoption.Move) {
	whose := m.Heir.Describe(m.Balancer)
	if m.IsLabelled() {
		whose = "is handed over already"
	}
	p.line(styled(bold, "Balancer "+m.Balancer.String()), plain(fmt.Sprintf(", %s, %s.", newBalancerReport(m.Balancer).address(), whose)))
	for _, change := range m.NodePorts {
		p.line(styled(yellow, "  ~ change"), plain(fmt.Sprintf(" Service %s: nodePort of port %d: %d -> %d", change.Service, change.Port, change.From, change.To)))
	}
	for _, l := range m.Dropped() {
		p.line(styled(red, "  - not kept:"), plain(fmt.Sprintf(" port %d, which forwards to %d, is no port of the new owner's", l.Port, l.NodePort)))
	}
	notes := slices.Clone(m.Notes)
	for _, b := range m.Replaced(r.balancers) {
		notes = append(notes, fmt.Sprintf("It replaces balancer %s, %s, which can be deleted afterwards.", b, newBalancerReport(b).address()))
	}
	for _, note := range notes {
		p.line(styled(faint, "  note: "), plain(note))
	}
	for _, service := range m.Services {
		if outcome, planned := r.outcomes[desired.KeyOf(service)]; planned && m.Obstacle(outcome) == nil {
			// The operator's last report, and its advice on the replaced balancer, are about the time before the move.
			plan := newServicePlan(outcome, false)
			plan.Notes, plan.Warnings = outcome.Notes, adoption.Relevant(outcome.Warnings)
			plan.render(p)
		}
	}
}

// line is a report of one line.
type line []span

func (l line) render(p *printer) { p.line(l...) }
