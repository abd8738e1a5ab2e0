package desired

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/owner"
	"robotlb/internal/slicex"
)

// FormersNote is the message of FormerCondition. It is part of the storage format.
func FormersNote(formers []owner.Former) string {
	return strings.Join(slicex.Map(formers, func(f owner.Former) string {
		return fmt.Sprintf("The former address %s of balancer %d keeps working until %s.", f.Address, f.ID, f.Until.UTC().Format(time.RFC3339))
	}), " ")
}

var formerNote = regexp.MustCompile(`The former address (.+?) of balancer (\d+) keeps working until (\S+Z)\.`)

// Formers returns the balancers that the Service has moved away from. One whose time cannot be read has none left.
func (s Stored) Formers() []owner.Former {
	var formers []owner.Former
	for _, match := range formerNote.FindAllStringSubmatch(s.formers, -1) {
		var f owner.Former
		f.Address, _ = netip.ParseAddr(match[1])
		f.ID, _ = strconv.ParseInt(match[2], 10, 64)
		f.Until, _ = time.Parse(time.RFC3339, match[3])
		formers = append(formers, f)
	}
	return formers
}

// addFormers tells the placement of the Service's former balancers, and of what closes one early. That also closes
// the balancer of an unfinished move, while the annotation that names it cannot be read.
func (s Settings) addFormers(in *modeInput, service *corev1.Service, stored Stored) {
	if in.Formers = stored.Formers(); len(in.Formers) == 0 && !in.Unreadable {
		return
	}
	spec := s.newBuilder(service, Topology{}, mode{AsHCCM: in.takenOver}, balancer.Group{}).spec()
	in.RestrictsSources, in.ShunsPublic = spec.RestrictsSources, spec.ForbidsPublic() || spec.PrivacyWish != "" || spec.Limits.NoPublic
}

// FormersAfterMove returns Formers as they are once the status shows the address of the balancer that the Service is joining.
func (s State) FormersAfterMove(joined *balancer.Balancer) []owner.Former {
	left := s.mode.Placement.From
	left.Until = s.settings.Now.Add(owner.LingerTime).Truncate(time.Second)
	return append(slicex.Without(s.Formers, func(f owner.Former) bool { return f.ID == joined.ID || f.ID == left.ID }), left)
}
