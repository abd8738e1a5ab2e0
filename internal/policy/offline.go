package policy

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// JudgeByName is Judge for when there is no project in which to resolve names. It returns the first denial,
// and warns of what only the project can decide. A Location without a Value is one that Hetzner picks.
func (l Limits) JudgeByName(asks []Ask) (undecided []notice.Notice, denial error) {
	var report balancer.Report
	for _, ask := range asks {
		err := l.Judge(ask, balancer.Project{})
		if list, isListed := lists[ask.Kind]; err != nil && isListed && mayBeListed(ask, list.allowed(l)) {
			value := "of this balancer"
			if ask.Value != "" {
				value = notice.Quote(ask.Value)
			}
			report.Warn(notice.PolicyDenied, "Only the Hetzner project can tell whether the %s %s is allowed, so run the plan without --offline. Allowed %s: %s.",
				list.singular, value, list.plural, list.allowed(l))
			continue
		}
		denial = cmp.Or(denial, err)
	}
	return report.Warnings, denial
}

// mayBeListed reports whether an item could be the same thing under another form of reference.
func mayBeListed(ask Ask, allowed Allowed) bool {
	return ask.Value == "" || ask.Kind != Domain && slices.ContainsFunc(allowed.Items, func(item string) bool { return formOf(item) != formOf(ask.Value) })
}

// referenceForm is how a reference is written. Two of one form that differ are different things.
type referenceForm int

const (
	byName referenceForm = iota
	byID
	byAddress
)

func formOf(reference string) referenceForm {
	if _, err := strconv.ParseInt(reference, 10, 64); err == nil {
		return byID
	}
	if _, err := netip.ParseAddr(strings.TrimSuffix(reference, "/64")); err == nil {
		return byAddress
	}
	return byName
}
