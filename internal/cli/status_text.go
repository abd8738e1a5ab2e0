package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/notice"
)

func (r statusReport) render(p *printer) {
	if len(r.Services) == 0 {
		p.line(plain("No Service for robotlb."))
	} else {
		r.renderServices(p)
	}
	r.Setup.render(p)
	r.renderNotices(p)
	r.renderUnhealthy(p)
	r.renderBroken(p)
	renderSmallerTypes(p, r.Services...)
	renderLeftovers(p, "Retained", "kept for the next Service of that name, still billed", r.Retained)
	renderLeftovers(p, "Orphans", "no Service uses them, still billed", r.Orphans)
	renderLeftovers(p, "Left to another tool", "their Services are gone, still billed", r.External)
	if r.Budget != nil {
		p.gap()
		p.line(plain(fmt.Sprintf("Request budget: %d of %d left.", r.Budget.Remaining, r.Budget.Limit)))
	}
	r.Settings.render(p)
}

func (s serviceStatus) key() string { return s.Namespace + "/" + s.Name }

func (r statusReport) renderServices(p *printer) {
	rows := make([][]span, len(r.Services))
	for i, s := range r.Services {
		b, health := cmp.Or(s.Balancer, &balancerReport{}), span{}
		if s.Balancer != nil {
			health.text = fmt.Sprintf("%d/%d", s.Targets.Healthy, s.Targets.Total-s.Targets.Idle)
		}
		if s.Targets.Idle > 0 {
			health.text += fmt.Sprintf(" (+%d idle)", s.Targets.Idle)
		}
		if s.Targets.Unhealthy > 0 {
			health.style = red
		}
		price := b.MonthlyPrice
		if price == sharedPrice {
			price = "shared"
		}
		rows[i] = []span{plain(s.key()), plain(b.Name), plain(b.address()), plain(b.Type), health, plain(price), styled(s.style(), string(s.State))}
	}
	p.table([]string{"SERVICE", "BALANCER", "ADDRESS", "TYPE", "HEALTHY", "NET/MONTH", "STATE"}, rows)
}

func (s serviceStatus) style() style {
	switch {
	case s.State == stateReady:
		return green
	case s.State == stateUnhealthy || s.Error != nil:
		return red
	default:
		return yellow
	}
}

// renderNotices prints a notice only once if many Services share it, as happens when a cluster-wide
// setting is wrong.
func (r statusReport) renderNotices(p *printer) {
	type group struct {
		first    serviceStatus
		services []string
	}
	var groups []*group
	byContent := map[string]*group{}
	for _, s := range r.Services {
		if s.Error == nil && len(s.Warnings) == 0 {
			continue
		}
		content := fmt.Sprintf("%q %#v", cmp.Or(s.Error, &notice.Notice{}).Message, s.Warnings)
		if byContent[content] == nil {
			byContent[content] = &group{first: s}
			groups = append(groups, byContent[content])
		}
		byContent[content].services = append(byContent[content].services, s.key())
	}
	for _, g := range groups {
		p.gap()
		p.line(styled(bold, notice.List(g.services)))
		p.notices(g.first.Error, g.first.Warnings)
	}
}

func (r statusReport) renderUnhealthy(p *printer) {
	var rows [][]span
	for _, s := range r.Services {
		for _, target := range s.Unhealthy {
			reason := cmp.Or(target.Reason, "none given")
			if target.HTTPStatus != 0 {
				reason += fmt.Sprintf(" (HTTP %d)", target.HTTPStatus)
			}
			rows = append(rows, []span{plain(s.key()), plain(target.Target), plain(target.Node), plain(strconv.Itoa(target.Port)), plain(reason)})
		}
	}
	p.gap()
	switch {
	case len(rows) > 0 && r.listUnhealthy:
		p.line(styled(bold, "Unhealthy targets"))
		p.table([]string{"SERVICE", "TARGET", "NODE", "PORT", "REASON"}, rows)
	case len(rows) > 0:
		p.line(plain("Some targets are unhealthy; --unhealthy shows Hetzner's reasons, and robotlb status NAMESPACE/NAME the likely fix."))
	case r.listUnhealthy:
		p.line(plain("No target is unhealthy."))
	}
}

// renderBroken prints a finding once, however many Services have it.
func (r statusReport) renderBroken(p *printer) {
	services := map[string][]string{}
	for _, path := range r.Broken {
		services[path.Finding.Message] = append(services[path.Finding.Message], path.Namespace+"/"+path.Name)
	}
	p.gap()
	for _, message := range slices.Sorted(maps.Keys(services)) {
		p.line(styled(red, "broken: "), styled(bold, notice.List(services[message])+": "), plain(message))
	}
}

func renderLeftovers(p *printer, heading, meaning string, leftovers []leftoverReport) {
	if len(leftovers) == 0 {
		return
	}
	rows := make([][]span, len(leftovers))
	for i, l := range leftovers {
		b, last := l.Balancer, l.Namespace+"/"+l.Name
		if b.SharedBalancer != "" {
			last = strings.TrimPrefix(last+b.SharedBalancer+" (shared)", "/")
		}
		if l.EarlierCluster {
			last += " (earlier cluster)"
		}
		remove := cmp.Or(l.DeleteCommand, "check first that its cluster is gone")
		if last == "/" {
			last, remove = "unknown", "use the tool that made it"
		}
		rows[i] = []span{plain(last), plain(b.Name), plain(b.address()), plain(b.MonthlyPrice), plain(remove)}
	}
	p.gap()
	p.line(styled(bold, heading), plain(": "+meaning))
	p.table([]string{"LAST SERVICE", "BALANCER", "ADDRESS", "NET/MONTH", "TO REMOVE"}, rows)
}
