package cli

import (
	"net/netip"
	"strconv"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/preview"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
)

// balancerReport is an existing balancer, in the output of both commands.
type balancerReport struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
	// Address is the public IPv4 address, or the private one of a private-only balancer.
	Address   netip.Addr `json:"address"`
	IPv6      netip.Addr `json:"ipv6"`
	PrivateIP netip.Addr `json:"privateIP"`
	Type      string     `json:"type"`
	Location  string     `json:"location"`
	// MonthlyPrice is net, in the account's currency, which Hetzner does not send with it.
	MonthlyPrice string `json:"monthlyPrice"`
	// SharedBalancer is the name in robotlb/shared-balancer, or empty.
	SharedBalancer string `json:"sharedBalancer"`
}

func newBalancerReport(b *balancer.Balancer) *balancerReport {
	if b == nil {
		return nil
	}
	report := &balancerReport{ID: b.ID, Name: b.Name, Address: b.Address(), PrivateIP: b.PrivateIP, Type: b.Type.Name, Location: b.Location.Name}
	report.SharedBalancer = owner.GroupOf(b).String()
	if b.Public {
		report.IPv6 = b.IPv6.IP
	}
	report.MonthlyPrice = formatPrice(b.Type, b.Location)
	return report
}

// formatPrice is empty for a price that Hetzner does not name.
func formatPrice(t balancer.Type, in balancer.Location) string {
	price, known := t.MonthlyPrice(in)
	if !known {
		return ""
	}
	return strconv.FormatFloat(price, 'f', 2, 64)
}

// address is empty while Hetzner has assigned none.
func (b *balancerReport) address() string {
	if !b.Address.IsValid() {
		return ""
	}
	return b.Address.String()
}

// setupReport is what is wrong with the cluster-wide defaults.
type setupReport struct {
	Error    *notice.Notice  `json:"error"`
	Warnings []notice.Notice `json:"warnings"`
}

func newSetupReport(setup preview.Setup) setupReport {
	return setupReport{Error: setup.Problem, Warnings: orEmpty(setup.Warnings)}
}

func (s setupReport) render(p *printer) {
	if s.Error == nil && len(s.Warnings) == 0 {
		return
	}
	p.gap()
	p.line(styled(bold, "Set-up"), plain(": this would affect any Service without annotations"))
	p.notices(s.Error, s.Warnings)
	p.gap()
}

// orEmpty keeps an array from being null in JSON.
func orEmpty[T any](items []T) []T { return append([]T{}, items...) }

func plural(count int, noun string) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}
