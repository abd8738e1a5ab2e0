package cli

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/preview"
	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
)

// strays returns the listeners that the operator would close, if they concern a Service that is in scope.
func (s *session) strays(ctx context.Context, f prediction, inScope func(balancer.Key) bool) ([]owner.Stray, error) {
	services, complete, err := s.everyService(ctx, f.outcomes)
	if err != nil {
		return nil, err
	}
	strays, err := lbsync.LookUp(ctx, s.hetzner, func(project plan.Snapshot) (all []owner.Stray, lookups owner.Lookups) {
		survey := s.settings.Survey(project.Project, services, f.nodes, f.applied.In)
		for _, recipient := range survey.Services {
			found, needs := survey.Strays(recipient)
			all, lookups = append(all, found...), owner.Lookups{Networks: lookups.Networks || needs.Networks, Servers: lookups.Servers || needs.Servers}
		}
		return all, lookups
	})
	if err != nil {
		return nil, explainRead(err)
	}
	return slices.DeleteFunc(strays, func(stray owner.Stray) bool {
		b := stray.Balancer
		concerns := inScope(stray.Recipient.Key()) || inScope(owner.LabelledFor(b)) || stray.Holder != nil && inScope(stray.Holder.Key())
		// A holder that was not listed would count as gone.
		holderUnknown := !complete && owner.InCluster(b, s.settings.Cluster) && owner.LabelledFor(b).Namespace != s.listed
		return !concerns || holderUnknown || stray.Keeper != nil && f.leavesToKeeper(stray)
	}), nil
}

// everyService returns the Services of all namespaces, with the manifests applied. If the user may not list those, it makes do with the session's.
func (s *session) everyService(ctx context.Context, outcomes []preview.Outcome) (services []*corev1.Service, complete bool, err error) {
	all, complete, err := s.inAllNamespaces(ctx)
	applied := map[balancer.Key]bool{}
	for _, o := range outcomes {
		if o.Err == nil {
			services, applied[desired.KeyOf(o.Service)] = append(services, o.Service), true
		}
	}
	for _, service := range all.surveyed {
		if !applied[desired.KeyOf(service)] {
			services = append(services, service)
		}
	}
	return services, complete, err
}

// leavesToKeeper reports whether the keeper's own plan deals with the listener, or is not among the plans.
func (f prediction) leavesToKeeper(stray owner.Stray) bool {
	isPlanned := slices.ContainsFunc(f.outcomes, func(o preview.Outcome) bool { return desired.KeyOf(o.Service) == stray.Keeper.Key() })
	return !isPlanned || !slices.ContainsFunc(f.after, func(b *balancer.Balancer) bool {
		listener, open := b.Listener(stray.Listener.Port)
		return b.ID == stray.Balancer.ID && open && listener.NodePort == stray.Listener.NodePort
	})
}

// closingReport is a port that the operator would close outside any Service's plan.
type closingReport struct {
	Balancer *balancerReport `json:"balancer"`
	Port     int             `json:"port"`
	NodePort int             `json:"nodePort"`
	// LeadsTo is the namespace/name of the Service that has the nodePort, and Holder that of the one whose port it is, if that exists.
	LeadsTo   string `json:"leadsTo"`
	Holder    string `json:"holder"`
	forbidden bool
}

func newClosingReport(stray owner.Stray) closingReport {
	report := closingReport{
		Balancer: newBalancerReport(stray.Balancer), Port: stray.Listener.Port, NodePort: stray.Listener.NodePort, LeadsTo: stray.Recipient.Key().String(),
		forbidden: stray.Forbidden,
	}
	if stray.Holder != nil {
		report.Holder = stray.Holder.Key().String()
	}
	return report
}

func renderClosings(p *printer, closings []closingReport) {
	if len(closings) == 0 {
		return
	}
	p.gap()
	p.line(styled(bold, "Ports to close"), plain(": each leads to a Service that it must not"))
	for _, c := range closings {
		holder := "a Service that is gone"
		if c.Holder != "" {
			holder = c.Holder
		}
		why := fmt.Sprintf("it is for %s, and nodePort %d belongs to %s", holder, c.NodePort, c.LeadsTo)
		if c.forbidden {
			why = c.LeadsTo + " forbids public access"
		}
		p.line(styled(red, "  - close"), plain(fmt.Sprintf(" port %d of balancer %q (%s): %s", c.Port, c.Balancer.Name, c.Balancer.address(), why)))
	}
	p.gap()
}
