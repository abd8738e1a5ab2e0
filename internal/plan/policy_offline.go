package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// CheckLimits judges the spec of a new Service by names alone, for when there is no project to
// resolve them in. The warnings name what only the project can decide.
func CheckLimits(spec balancer.Spec) ([]notice.Notice, error) {
	c, limits := &limitCheck{}, spec.Limits
	if spec.Type != balancer.AutoType || limits.Types.None() {
		c.judge(limitedTypes, limits.Types, spec.Type)
	}
	if spec.Zone != "" && len(limits.Locations.Items) > 0 || len(spec.PrimaryIPs) > 0 && !spec.LocationRequested {
		c.undecided(limitedLocations, limits.Locations, "of this balancer")
	} else {
		c.judge(limitedLocations, limits.Locations, spec.Location+spec.Zone)
	}
	c.judge(limitedNetworks, limits.Networks, spec.Network)
	c.judge(limitedPrimaryIPs, limits.PrimaryIPs, spec.PrimaryIPs...)
	for _, port := range spec.Ports {
		c.judge(limitedCertificates, limits.Certificates, port.Certificates...)
		c.deny(deniedDomain(limits, port.Domains))
	}
	if limits.NoPublic && spec.Public {
		c.deny(errPublicDenied)
	}
	if limits.NoRetain && (spec.Retains || spec.Protect) {
		c.deny(errRetainDenied)
	}
	return c.warnings, c.err
}

// limitCheck keeps the first refusal and all doubts.
type limitCheck struct {
	warnings []notice.Notice
	err      error
}

func (c *limitCheck) deny(err error) { c.err = cmp.Or(c.err, err) }

func (c *limitCheck) judge(kind limited, allowed balancer.Allowed, references ...string) {
	for _, reference := range references {
		mayBeTheSame := func(item string) bool { return formOf(item) != formOf(reference) }
		switch {
		case reference == "" || allowed.Allows(reference):
		case slices.ContainsFunc(allowed.Items, mayBeTheSame):
			c.undecided(kind, allowed, notice.Quote(reference))
		default:
			c.deny(kind.denied(reference, allowed))
		}
	}
}

func (c *limitCheck) undecided(kind limited, allowed balancer.Allowed, value string) {
	warning := notice.New(notice.PolicyDenied, "Only the Hetzner project can tell whether the %s %s is allowed, so run the plan without --offline. Allowed %s: %s.",
		kind.singular, value, kind.plural, allowed)
	if allowed.Limited && !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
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
