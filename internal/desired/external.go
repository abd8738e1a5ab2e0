package desired

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// ExternalsNote is the message of ExternalCondition. It is part of the storage format.
func ExternalsNote(externals owner.Externals) string {
	return strings.Join(slicex.Map(externals, func(e owner.External) string {
		if e.Whole {
			return fmt.Sprintf("Balancer %d is another tool's, and serves this Service alone.", e.BalancerID)
		}
		routes := slicex.Map(e.Listeners, func(r owner.Route) string { return fmt.Sprintf("%d:%d", r.Port, r.NodePort) })
		return fmt.Sprintf("Balancer %d is another tool's, and has this Service's listeners %v and robotlb's targets %v.", e.BalancerID, routes, e.Targets)
	}), " ")
}

var externalNote = regexp.MustCompile(`Balancer (\d+) is another tool's, and (?:(serves this Service alone)|has this Service's listeners \[(.*?)\] and robotlb's targets \[(.*?)\])\.`)

// Externals returns what the Service has on the balancers of other tools.
func (s Stored) Externals() owner.Externals {
	if s.externals == "" {
		return nil
	}
	var externals owner.Externals
	for _, match := range externalNote.FindAllStringSubmatch(s.externals, -1) {
		e := owner.External{Whole: match[2] != ""}
		e.BalancerID, _ = strconv.ParseInt(match[1], 10, 64)
		for text := range strings.FieldsSeq(match[3]) {
			var route owner.Route
			if _, err := fmt.Sscanf(text, "%d:%d", &route.Port, &route.NodePort); err == nil {
				e.Listeners = append(e.Listeners, route)
			}
		}
		for text := range strings.FieldsSeq(match[4]) {
			if ip, err := netip.ParseAddr(text); err == nil {
				e.Targets = append(e.Targets, ip)
			}
		}
		externals = externals.With(e)
	}
	return externals
}
