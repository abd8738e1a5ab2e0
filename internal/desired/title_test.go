package desired_test

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/testing/fixtures"
)

type peerList struct {
	settings *desired.Settings
	services []*corev1.Service
}

func (p peerList) Services() []*corev1.Service                      { return p.services }
func (p peerList) Slices(balancer.Key) []*discoveryv1.EndpointSlice { return nil }
func (p peerList) AllServices() []*corev1.Service                   { return p.Services() }
func (p peerList) SettingsFor(string) (desired.Settings, bool)      { return *p.settings, true }

// beside adds another Service, whose UID is its name.
func beside(name string, edits ...edit) edit {
	return func(in *input) {
		other := build(edits...).service
		other.Name, other.UID = name, types.UID(name)
		peers, _ := in.Peers.(peerList)
		in.Peers = peerList{&in.Settings, append(peers.services, other)}
	}
}

func showing(ips ...string) edit { return service(fixtures.Ingress(ips...)) }

func showingHostname(in *input) {
	in.service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "lb.example.com"}}
}

// inProject adds a balancer, which is private-only if its address is private.
func inProject(name, address string, labels balancer.Labels) edit {
	return func(in *input) {
		b := &balancer.Balancer{ID: int64(len(in.Balancers) + 1), Name: name, Labels: labels, PrivateIP: netip.MustParseAddr(address)}
		if !b.PrivateIP.IsPrivate() {
			b.Public, b.IPv4.IP, b.PrivateIP = true, b.PrivateIP, netip.Addr{}
		}
		in.Balancers = append(in.Balancers, b)
	}
}

func labelsFor(cluster, name, uid string) balancer.Labels {
	return claimedBy(owner.Owner{Cluster: owner.Cluster{ID: cluster}, Namespace: "shop", Name: name, UID: uid})
}

// groupLabels are those of the group "edge", in which the members have the ports 8000 and up.
func groupLabels(members ...string) balancer.Labels {
	labels := claimedBy(owner.OfGroup(balancer.Group{Namespace: "shop", Name: "edge"}, owner.Cluster{ID: "cluster"}))
	for i, name := range members {
		labels[fmt.Sprint("robotlb/port-", 8000+i)] = string(owner.HolderFor(balancer.Key{Namespace: "shop", Name: name}))
	}
	return labels
}

func hccmServesDB(in *input) {
	beside("db", withCloudFinalizer)(in)
	inProject("db", "198.51.100.9", balancer.Labels{owner.LabelHCCM: "db"})(in)
}

func TestWhoseAServiceWithoutAClassIs(t *testing.T) {
	const public = "198.51.100.1"
	metalLB, unlisted := showing("10.0.16.240"), func(in *input) { in.Unlisted = true }
	retained := inProject("web", public, owner.Released(owner.Record{Owner: ownerOfWeb(false)}.With(labelsFor("cluster", "web", "uid"))))
	both := func(in *input) { in.service.Finalizers = []string{desired.Finalizer, desired.CloudFinalizer} }
	wentBack := labelsFor("cluster", "db", "db")
	wentBack[owner.LabelHCCM] = "db"
	for name, c := range map[string]struct {
		edits []edit
		want  desired.Title
	}{
		"new":                       {nil, desired.Certain},
		"new, before the list":      {[]edit{unlisted}, desired.Certain},
		"MetalLB's":                 {[]edit{metalLB}, desired.OthersAddress},
		"ServiceLB's":               {[]edit{withCloudFinalizer, showing("192.0.2.1", "192.0.2.2")}, desired.OthersAddress},
		"a hostname":                {[]edit{showingHostname}, desired.OthersAddress},
		"an address, before a list": {[]edit{metalLB, unlisted}, desired.Undecided},
		"only a failure of ours":    {[]edit{metalLB, condition(desired.ConditionType, metav1.ConditionFalse, notice.RateLimited)}, desired.OthersAddress},

		"our class":           {[]edit{metalLB, class("robotlb")}, desired.Certain},
		"our finalizer":       {[]edit{metalLB, finalized}, desired.Certain},
		"our annotation":      {[]edit{metalLB, annotated("lb-public-interface=false")}, desired.Certain},
		"ignore set to false": {[]edit{metalLB, annotated("ignore=false")}, desired.Certain},

		"no longer ignored":               {[]edit{showing(public), inProject("web", public, labelsFor("cluster", "web", "uid"))}, desired.Certain},
		"restored":                        {[]edit{showing(public), inProject("web", public, labelsFor("cluster", "web", "earlier"))}, desired.Certain},
		"an orphan's name, and MetalLB's": {[]edit{metalLB, inProject("web", public, labelsFor("cluster", "web", "earlier"))}, desired.OthersAddress},
		"a lone member's name":            {[]edit{metalLB, inProject("edge", public, groupLabels("web"))}, desired.OthersAddress},
		"restored in another cluster":     {[]edit{showing(public), inProject("web", public, labelsFor("old", "web", "earlier"))}, desired.Certain},
		"the Rust robotlb's":              {[]edit{showing(public), inProject("web", public, nil)}, desired.Certain},
		"handed a balancer":               {[]edit{metalLB, inProject("x", public, balancer.Labels{owner.LabelServiceUID: "uid"})}, desired.Certain},
		"a member":                        {[]edit{showing(public), inProject("edge", public, groupLabels("web", "api"))}, desired.Certain},
		"a former member's name":          {[]edit{metalLB, inProject("edge", public, groupLabels("web", "api"))}, desired.OthersAddress},
		"retained, beside HCCM":           {[]edit{retained, hccmServesDB}, desired.Certain},
		"retained, with that address":     {[]edit{retained, showing(public)}, desired.Certain},
		"retained, but MetalLB's now":     {[]edit{retained, metalLB}, desired.OthersAddress},
		"the address in another network":  {[]edit{metalLB, inProject("x", "10.0.16.240", labelsFor("other", "x", "x"))}, desired.OthersAddress},

		"new beside HCCM":            {[]edit{hccmServesDB}, desired.LeftToHCCM},
		"that, before the list":      {[]edit{beside("db", withCloudFinalizer), unlisted}, desired.Undecided},
		"that, with an annotation":   {[]edit{hccmServesDB, annotated("lb-public-interface=true")}, desired.Certain},
		"HCCM's label is stale":      {[]edit{beside("db", withCloudFinalizer, showing(public)), inProject("db", public, balancer.Labels{owner.LabelHCCM: "earlier"})}, desired.LeftToHCCM},
		"gone back to HCCM":          {[]edit{beside("db", withCloudFinalizer, annotated("ignore=true")), inProject("db", public, wentBack)}, desired.LeftToHCCM},
		"handed over from HCCM":      {[]edit{beside("db", both), inProject("db", public, wentBack)}, desired.Presumed},
		"only the cloud finalizer":   {[]edit{withCloudFinalizer, beside("traefik", withCloudFinalizer)}, desired.Presumed},
		"another cluster's HCCM":     {[]edit{beside("db", withCloudFinalizer, showing("10.0.0.5")), inProject("db", "10.0.0.5", balancer.Labels{owner.LabelHCCM: "far"})}, desired.Presumed},
		"HCCM's own is a conflict":   {[]edit{showing(public), inProject("x", public, balancer.Labels{owner.LabelHCCM: "uid"})}, desired.Presumed},
		"so is another tool's":       {[]edit{showing(public), inProject("x", public, nil)}, desired.Presumed},
		"in HCCM's place, HCCM's":    {[]edit{replacesHCCM, showing(public), inProject("x", public, balancer.Labels{owner.LabelHCCM: "uid"})}, desired.Certain},
		"in HCCM's place, new":       {[]edit{replacesHCCM, hccmServesDB}, desired.Certain},
		"in HCCM's place, MetalLB's": {[]edit{replacesHCCM, hccmServesDB, metalLB}, desired.OthersAddress},
	} {
		state := build(c.edits...).state()
		if state.Title != c.want {
			t.Errorf("%s: the title is %d, want %d", name, state.Title, c.want)
		}
		if warned := len(state.Warnings) == 1 && state.Warnings[0].Reason == notice.OtherController; warned != c.want.LeftAlone() || warned != (state.Role == desired.Ignore) {
			t.Errorf("%s: role %d with the warnings %v", name, state.Role, state.Warnings)
		}
	}
}

func TestNewerListCanGiveAServiceToHCCM(t *testing.T) {
	state := build(beside("db", withCloudFinalizer)).state()
	if _, err := planOn(state, build(hccmServesDB).Balancers); !errors.Is(err, desired.ErrOutdated) {
		t.Errorf("got %v, want ErrOutdated", err)
	}
}
