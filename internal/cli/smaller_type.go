package cli

import (
	"context"
	"fmt"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/preview"
	"robotlb/internal/plan"
)

// smallerType would hold a balancer that auto has grown.
type smallerType struct {
	Name           string `json:"name"`
	MonthlyPrice   string `json:"monthlyPrice"`
	MaxConnections int    `json:"maxConnections"`

	advice string
}

// readTypes spends a request only if some balancer's type is auto.
func (s *session) readTypes(ctx context.Context, outcomes ...preview.Outcome) (balancer.Project, error) {
	if !slices.ContainsFunc(outcomes, func(o preview.Outcome) bool { return o.Auto != nil && o.Balancer != nil }) {
		return balancer.Project{}, nil
	}
	snapshot, err := s.hetzner.Read(ctx, plan.Types)
	if err != nil {
		return balancer.Project{}, explainRead(err)
	}
	return snapshot.Project, nil
}

func newSmallerType(o preview.Outcome, project balancer.Project) *smallerType {
	b := o.Balancer
	if o.Auto == nil || b == nil {
		return nil
	}
	t, found := o.Auto.Smaller(b, project)
	if !found {
		return nil
	}
	price, where := formatPrice(t, b.Location), ""
	if !o.Group.IsZero() {
		where = " on the Services that share it"
	}
	return &smallerType{t.Name, price, t.MaxConnections, fmt.Sprintf(
		"Balancer %s is an %s, but an %s would do, for %s a month instead of %s. auto never shrinks it: if %d connections are enough, set robotlb/balancer-type: %[3]s%[7]s, and afterwards auto again.",
		b.Name, b.Type.Name, t.Name, price, formatPrice(b.Type, b.Location), t.MaxConnections, where)}
}

// renderSmallerTypes speaks of a shared balancer once.
func renderSmallerTypes(p *printer, services ...serviceStatus) {
	said := map[int64]bool{}
	for _, s := range services {
		if s.SmallerType != nil && !said[s.Balancer.ID] {
			said[s.Balancer.ID] = true
			p.gap()
			p.line(styled(bold, "cost: "), plain(s.SmallerType.advice))
		}
	}
}
