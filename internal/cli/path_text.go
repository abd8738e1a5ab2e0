package cli

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/diagnosis"
)

func (r *pathReport) render(p *printer) {
	p.line(styled(bold, r.Service.key()+": "), styled(r.Service.style(), string(r.Service.State)))
	p.notices(r.Service.Error, r.Service.Warnings)
	r.renderOverview(p)
	r.renderPorts(p)
	r.renderNodes(p)
	for _, finding := range r.Findings {
		p.gap()
		p.line(styled(severityStyles[finding.Severity], string(finding.Severity)+": "), plain(finding.Message))
		for _, fix := range finding.Fixes {
			p.line(plain("  - " + fix))
		}
	}
	renderSmallerTypes(p, r.Service)
	p.gap()
	if !r.saw(partBalancer) && r.Service.State != stateIgnored {
		p.line(plain("The state is what the operator last reported."))
	}
	for _, u := range r.Unseen {
		p.line(styled(faint, fmt.Sprintf("Not seen: the %s, because %s.", u.What, u.Why)))
	}
	r.Settings.render(p)
}

var severityStyles = map[diagnosis.Severity]style{diagnosis.Broken: red, diagnosis.Degraded: yellow, diagnosis.Note: bold}

func (r *pathReport) renderOverview(p *printer) {
	field := func(name, value string) {
		p.line(styled(bold, fmt.Sprintf("%-13s", name)), plain(cmp.Or(value, "none")))
	}
	p.gap()
	if b := r.Service.Balancer; b != nil {
		field("Balancer", fmt.Sprintf("%s (ID %d), %s in %s", b.Name, b.ID, b.Type, b.Location))
		field("Addresses", joinAddresses(b.Address, b.IPv6, b.PrivateIP))
	}
	field("Published", strings.Join(r.Published, ", "))
	if len(r.CheckSources) > 0 {
		field("Checks from", joinAddresses(r.CheckSources...))
	}
	if r.saw(partEndpoints) {
		field("Endpoints", describeEndpoints(r.Endpoints))
	}
	if r.TrafficPolicy != "" {
		field("Traffic", "externalTrafficPolicy: "+r.TrafficPolicy)
	}
	if r.Connections != nil {
		field("Connections", r.Connections.String())
	}
}

func joinAddresses(addresses ...netip.Addr) string {
	var texts []string
	for _, address := range addresses {
		if address.IsValid() && !slices.Contains(texts, address.String()) {
			texts = append(texts, address.String())
		}
	}
	return strings.Join(texts, ", ")
}

func describeEndpoints(e diagnosis.Endpoints) string {
	text := fmt.Sprintf("%d ready", e.Ready)
	if e.Terminating > 0 {
		text += fmt.Sprintf(", %d terminating", e.Terminating)
	}
	if e.NotReady > 0 {
		text += fmt.Sprintf(", %d not ready", e.NotReady)
	}
	return text
}

// blank is a cell without a value, which tells what is not there from what was not seen.
func (r *pathReport) blank(of part) span {
	if r.saw(of) {
		return span{}
	}
	return plain("?")
}

func (r *pathReport) renderPorts(p *printer) {
	var rows [][]span
	for _, port := range r.Ports {
		var nodePort span
		listener, check, healthy := r.blank(partBalancer), r.blank(partBalancer), r.blank(partBalancer)
		if port.NodePort != 0 {
			nodePort.text = strconv.Itoa(port.NodePort)
		}
		if l := port.Listener; l != nil {
			listener.text = balancer.Listener{Port: port.Port, NodePort: l.DestinationPort, Protocol: l.Protocol, ProxyProtocol: l.ProxyProtocol}.String()
			check.text = fmt.Sprintf("%s :%d%s every %d s", l.Check.Protocol, l.Check.Port, l.Check.Path, l.Check.Interval)
			if healthy.text = strconv.Itoa(l.HealthyTargets); l.HealthyTargets == 0 {
				healthy.style = red
			}
		}
		rows = append(rows, []span{plain(fmt.Sprintf("%d/%s", port.Port, port.Protocol)), listener, nodePort, plain(port.TargetPort), check, healthy})
	}
	if len(rows) > 0 {
		p.gap()
		p.table([]string{"PORT", "LISTENER", "NODEPORT", "TARGETPORT", "HEALTH CHECK", "HEALTHY"}, rows)
	}
}

func (r *pathReport) renderNodes(p *printer) {
	var rows [][]span
	for _, node := range r.Nodes {
		name, endpoints, health := node.Name, describeEndpoints(node.Endpoints), describeHealth(node.Health)
		switch {
		case name == "":
			endpoints = ""
		case !node.Ready:
			name += " (not Ready)"
		}
		if node.NotTarget != nil {
			health = plain("not a target: " + node.NotTarget.Message)
		}
		if !r.saw(partEndpoints) {
			endpoints = "?"
		}
		rows = append(rows, []span{plain(name), cmp.Or(plain(node.Target), r.blank(partBalancer)), plain(endpoints), cmp.Or(health, r.blank(partBalancer))})
	}
	if len(rows) > 0 {
		p.gap()
		p.table([]string{"NODE", "TARGET", "ENDPOINTS", "HEALTH"}, rows)
	}
}

// describeHealth names the ports only where their results differ.
func describeHealth(results []diagnosis.Result) span {
	var cell span
	var texts []string
	ports := map[string][]string{}
	for _, result := range results {
		text := string(result.Status)
		if result.Status == balancer.Unhealthy {
			cell.style = red
		}
		switch {
		case result.HTTPStatus != 0:
			text += fmt.Sprintf(" (HTTP %d)", result.HTTPStatus)
		case result.Reason != "":
			text += " (" + result.Reason + ")"
		}
		if ports[text] == nil {
			texts = append(texts, text)
		}
		ports[text] = append(ports[text], strconv.Itoa(result.Port))
	}
	for i, text := range texts {
		if len(texts) > 1 {
			texts[i] = strings.Join(ports[text], ", ") + ": " + text
		}
	}
	cell.text = strings.Join(texts, "; ")
	return cell
}
