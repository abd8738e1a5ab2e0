package desired_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/testing/fixtures"
)

const (
	contested = 30080
	// The nodes are in ourNetwork. theirNetwork has the same ranges.
	ourNetwork, theirNetwork = 1, 2
)

// scene starts with the balancer of shop/web, whose port 80 leads to a node and to the contested nodePort.
type scene struct {
	settings desired.Settings
	b        *balancer.Balancer
	others   []*balancer.Balancer
	services []*corev1.Service
	nodes    []*corev1.Node
}

type twist func(*scene)

func newScene(twists []twist) *scene {
	s := &scene{settings: desired.Settings{Cluster: owner.Cluster{ID: "here"}, Class: "robotlb", Defaults: annotation.BuiltInDefaults()}}
	s.nodes = []*corev1.Node{fixtures.Node("robot", fixtures.ProviderID("hrobot://1"), fixtures.InternalIPs("10.1.0.1"), fixtures.ExternalIPs("203.0.113.1"))}
	s.b = &balancer.Balancer{ID: 1, Name: "front", Public: true, IPv4: balancer.PublicAddress{IP: netip.MustParseAddr("192.0.2.1")}, Listeners: []balancer.Listener{{Port: 80, NodePort: contested}}}
	ownedBy("here", "web")(s)
	aimedAt(0, "203.0.113.1")(s)
	for _, twist := range twists {
		twist(s)
	}
	return s
}

// survey is made of trimmed objects, as the operator's is.
func (s *scene) survey() owner.Survey {
	var services []*corev1.Service
	for _, service := range s.services {
		services = append(services, s.settings.TrimService(service))
	}
	project := balancer.Project{
		Balancers: append([]*balancer.Balancer{s.b}, s.others...),
		Networks:  []balancer.Network{{ID: ourNetwork, Name: "ours"}, {ID: theirNetwork, Name: "theirs"}},
		Servers: []balancer.Server{
			{ID: 7, Name: "seven", IPv4: netip.MustParseAddr("198.51.100.7")},
			{ID: 8, Name: "eight", PrivateIPs: map[int64][]netip.Addr{theirNetwork: {netip.MustParseAddr("10.0.0.8")}}},
		},
	}
	return s.settings.Survey(project, services, s.nodes, func(string) desired.Settings { return s.settings })
}

// with adds a LoadBalancer that is younger than those before it.
func with(name string, port int, nodePort int32, options ...fixtures.ServiceOption) twist {
	return func(s *scene) {
		service := fixtures.Service("shop", name, append([]fixtures.ServiceOption{fixtures.UID(types.UID("uid-" + name)), fixtures.Ports(port), fixtures.NodePorts(nodePort)}, options...)...)
		service.CreationTimestamp = metav1.NewTime(time.Unix(int64(1+len(s.services)), 0))
		s.services = append(s.services, service)
	}
}

func ownedBy(cluster, name string) twist {
	return func(s *scene) {
		s.b.Labels = claimedBy(owner.Owner{Cluster: owner.Cluster{ID: cluster}, Namespace: "shop", Name: name, UID: "uid-" + name})
	}
}

func sharedIn(cluster string, group balancer.Group, holders map[int]string) twist {
	return func(s *scene) {
		s.b.Labels = claimedBy(owner.OfGroup(group, owner.Cluster{ID: cluster}))
		for port, name := range holders {
			s.b.Labels[fmt.Sprint("robotlb/port-", port)] = string(owner.HolderFor(balancer.Key{Namespace: "shop", Name: name}))
		}
	}
}

func labelled(key, value string) twist { return func(s *scene) { s.b.Labels[key] = value } }

// aimedAt sets the targets, which are healthy unless they end in an exclamation mark.
func aimedAt(network int64, ips ...string) twist {
	return func(s *scene) {
		s.b.Network, s.b.Targets, s.b.Health = network, nil, nil
		for _, text := range ips {
			ip, fails := strings.CutSuffix(text, "!")
			health := balancer.TargetHealth{Target: balancer.Target{IP: netip.MustParseAddr(ip)}, Port: 80, Health: balancer.Healthy}
			if fails {
				health.Health = balancer.Unhealthy
			}
			s.b.Targets, s.b.Health = append(s.b.Targets, health.Target), append(s.b.Health, health)
		}
	}
}

func aimedAtServer(id int64, name string, node ...fixtures.NodeOption) twist {
	return func(s *scene) {
		s.b.Targets, s.nodes = []balancer.Target{{Server: id}}, []*corev1.Node{fixtures.Node(name, node...)}
	}
}

// alsoServing adds a balancer of this cluster with a private target.
func alsoServing(network int64, ip string) twist {
	return func(s *scene) {
		other := newScene([]twist{ownedBy("here", "api"), aimedAt(network, ip)}).b
		other.ID, other.Listeners[0].NodePort = int64(2+len(s.others)), 31000
		s.others = append(s.others, other)
	}
}

var (
	served     = fixtures.Finalizers(desired.Finalizer)
	isPaused   = fixtures.Annotations("paused", "true")
	isIgnored  = fixtures.Annotations("ignore", "true")
	saysFalse  = fixtures.Annotations("lb-public-interface", "false")
	ofNodePort = fixtures.Type(corev1.ServiceTypeNodePort)
	restored   = fixtures.UID("restored")
	ofHCCM     = fixtures.Finalizers(desired.CloudFinalizer)
	edgeGroup  = balancer.Group{Namespace: "shop", Name: "edge"}
	inEdge     = fixtures.Annotations("shared-balancer", "edge")

	stranger      = with("db", 5432, contested, ofNodePort)
	earlier       = ownedBy("earlier", "web")
	madeLast      = func(s *scene) { s.b.Created = time.Unix(100, 0) }
	onceHanded    = labelled(owner.LabelHandOver, "1")
	inTransit     = labelled(owner.LabelServiceUID, "uid-heir")
	unlabelled    = func(s *scene) { s.b.Labels = balancer.Labels{} }
	oursDefault   = func(s *scene) { s.settings.Defaults.Network = "ours" }
	inPlaceOfHCCM = func(s *scene) { s.settings.ReplaceHCCM = true }
	beingTested   = func(s *scene) {
		s.b.Listeners = append(s.b.Listeners, balancer.TestListener(balancer.HighestTestPort, s.b.Listeners[0]))
	}
)

func ofClusterIP(s *corev1.Service) {
	s.Spec.Type, s.Spec.Ports[0].NodePort = corev1.ServiceTypeClusterIP, 0
}

func wasTakenOver(s *corev1.Service) {
	s.Status.Conditions = []metav1.Condition{{Type: desired.HCCMCondition, Status: metav1.ConditionTrue}}
}

func TestWhichListenersAreStrays(t *testing.T) {
	const stays, closed = "", "closed"
	long := strings.Repeat("x", 63)
	forWeb := labelled(owner.LabelHCCM, "uid-web")
	for name, c := range map[string]struct {
		twists []twist
		want   string
	}{
		"its own Service":                   {[]twist{with("web", 80, contested, served)}, stays},
		"its own, ignored and a NodePort":   {[]twist{with("web", 80, contested, isIgnored, ofNodePort)}, stays},
		"a nodePort that nobody has":        {nil, stays},
		"an orphan":                         {[]twist{stranger}, closed},
		"a UDP nodePort":                    {[]twist{with("dns", 53, contested, func(s *corev1.Service) { s.Spec.Ports[0].Protocol = corev1.ProtocolUDP })}, stays},
		"a healthCheckNodePort":             {[]twist{with("db", 80, 31000, fixtures.Class("other"), func(s *corev1.Service) { s.Spec.HealthCheckNodePort = contested })}, closed},
		"a live holder":                     {[]twist{with("web", 80, 31000, served), stranger}, "closed for web, left to web first"},
		"a paused holder":                   {[]twist{with("web", 443, 31000, served, isPaused), stranger}, "closed for web"},
		"an ignored ClusterIP holder":       {[]twist{with("web", 80, 0, isIgnored, ofClusterIP), stranger}, "closed for web"},
		"a restored Service":                {[]twist{with("web", 80, contested, restored)}, stays},
		"its own, which says false":         {[]twist{with("web", 80, contested, served, saysFalse)}, stays},
		"the same, without its finalizer":   {[]twist{with("web", 80, contested, saysFalse)}, "closed for web, left to web first"},
		"a namesake that wants no balancer": {[]twist{with("web", 80, contested, restored, ofNodePort)}, closed},
		"a namesake in another namespace":   {[]twist{with("web", 80, contested, restored, fixtures.Namespace("blog"))}, closed},

		"a member's port":                     {[]twist{sharedIn("here", edgeGroup, map[int]string{80: "a"}), with("a", 80, contested, inEdge)}, stays},
		"a hashed member's port":              {[]twist{sharedIn("here", edgeGroup, map[int]string{80: long}), with(long, 80, contested, inEdge)}, stays},
		"a paused, hashed member":             {[]twist{sharedIn("here", edgeGroup, map[int]string{80: long}), with(long, 81, 31000, inEdge, isPaused), stranger}, "closed for " + long},
		"another member":                      {[]twist{sharedIn("here", edgeGroup, map[int]string{80: "a", 81: "b"}), with("a", 80, 31000, inEdge), with("b", 81, contested, inEdge)}, "closed for a, left to a first"},
		"a member paused by another":          {[]twist{sharedIn("here", edgeGroup, map[int]string{80: "a", 81: "b"}), with("a", 80, 31000, inEdge), with("b", 81, 31001, inEdge, isPaused), stranger}, "closed for a"},
		"a member's namesake of another type": {[]twist{sharedIn("here", edgeGroup, map[int]string{80: "db"}), stranger}, closed},
		"a member that is gone":               {[]twist{sharedIn("here", edgeGroup, map[int]string{80: "a", 81: "b"}), with("b", 81, 31000, inEdge), stranger}, "closed, left to b first"},
		"one that only names the group":       {[]twist{sharedIn("here", edgeGroup, map[int]string{80: "a"}), with("b", 80, contested, inEdge)}, closed},
		"a port without its label":            {[]twist{sharedIn("here", edgeGroup, nil), with("a", 80, contested, inEdge, fixtures.Ingress("192.0.2.1"))}, stays},

		"in transit, to the previous owner":        {[]twist{inTransit, with("web", 80, contested, served)}, stays},
		"in transit, to the heir":                  {[]twist{inTransit, with("heir", 80, contested)}, stays},
		"in transit, to neither":                   {[]twist{inTransit, stranger}, closed},
		"in transit, from another tool":            {[]twist{unlabelled, inTransit, stranger}, stays},
		"held":                                     {[]twist{onceHanded, stranger, with("web", 80, 31000, served)}, stays},
		"held, handed back":                        {[]twist{onceHanded, with("web", 80, 31000, served), with("next", 80, contested)}, stays},
		"held, and tested":                         {[]twist{onceHanded, beingTested, with("web", 80, 31000, served, isPaused), stranger}, stays},
		"held, and paused":                         {[]twist{onceHanded, with("old", 80, contested), with("web", 80, 31000, served, isPaused)}, stays},
		"held, for another cluster":                {[]twist{earlier, onceHanded, with("old", 80, contested), madeLast}, stays},
		"held, with its address still shown":       {[]twist{earlier, onceHanded, with("old", 80, contested, fixtures.Ingress("192.0.2.1"))}, stays},
		"an earlier cluster's, with the same port": {[]twist{earlier, onceHanded, with("admin", 80, contested)}, closed},
		"held, from another network":               {[]twist{onceHanded, oursDefault, aimedAt(theirNetwork, "10.1.0.1"), with("web", 80, 31000, served), stranger}, stays},
		"held, from other nodes":                   {[]twist{onceHanded, aimedAt(0, "203.0.113.1", "203.0.113.9"), with("web", 80, 31000, served), stranger}, stays},
		"once handed over, orphaned":               {[]twist{onceHanded, aimedAt(ourNetwork, "10.1.0.1"), with("db", 80, contested)}, closed},
		"once handed over, without the port":       {[]twist{onceHanded, with("db", 80, contested), with("web", 443, 31000, served, isPaused)}, "closed for web"},
		"once handed over, another nodePort":       {[]twist{onceHanded, with("web", 80, 31000, served, isPaused), with("db", 80, contested)}, "closed for web"},
		"once handed over, an earlier cluster":     {[]twist{earlier, onceHanded, stranger}, closed},

		"another tool's":              {[]twist{unlabelled, stranger}, stays},
		"HCCM's":                      {[]twist{unlabelled, forWeb, with("web", 80, 31000, ofHCCM), stranger}, stays},
		"HCCM's again":                {[]twist{forWeb, with("web", 80, 31000, isIgnored, ofHCCM), stranger}, stays},
		"HCCM's again, by name":       {[]twist{forWeb, with("new", 80, contested, isIgnored, ofHCCM, fixtures.Annotations(annotation.HCCMPrefix+"name", "front"))}, stays},
		"named in HCCM's annotation":  {[]twist{forWeb, with("new", 80, contested, fixtures.Annotations(annotation.HCCMPrefix+"name", "front"))}, closed},
		"handed from HCCM to robotlb": {[]twist{forWeb, with("web", 443, 31000, isPaused, ofHCCM), stranger}, "closed for web"},
		"another tool's, taken over":  {[]twist{inPlaceOfHCCM, unlabelled, forWeb, with("web", 443, 31000, served, wasTakenOver, isPaused), stranger}, "closed for web"},
		"another tool's, given back":  {[]twist{inPlaceOfHCCM, unlabelled, forWeb, with("web", 443, 31000, isIgnored), stranger}, stays},
		"retained, and reused by hand": {[]twist{func(s *scene) {
			s.b.Labels = owner.Released(owner.Record{Owner: owner.Owner{Cluster: s.settings.Cluster, Name: "web"}}.With(s.b.Labels))
		}, stranger}, stays},

		"an earlier cluster's":             {[]twist{earlier, stranger}, closed},
		"an earlier cluster's, namesake":   {[]twist{earlier, with("web", 80, contested, restored, ofNodePort)}, stays},
		"an earlier group's, namesake":     {[]twist{sharedIn("earlier", edgeGroup, map[int]string{80: "db"}), stranger}, stays},
		"other nodes":                      {[]twist{earlier, aimedAt(0, "203.0.113.9!"), stranger}, stays},
		"an orphan on other nodes":         {[]twist{aimedAt(0, "203.0.113.9"), stranger}, stays},
		"an orphan, partly on other nodes": {[]twist{aimedAt(0, "203.0.113.1", "203.0.113.9"), stranger}, closed},
		"a live cluster that lost a node":  {[]twist{earlier, aimedAt(0, "203.0.113.1", "203.0.113.9"), stranger}, stays},
		"rebuilt on fewer nodes":           {[]twist{earlier, aimedAt(0, "203.0.113.1", "203.0.113.9!"), stranger}, closed},

		"the default network":        {[]twist{earlier, oursDefault, aimedAt(ourNetwork, "10.1.0.1"), stranger}, closed},
		"another than the default":   {[]twist{earlier, oursDefault, aimedAt(theirNetwork, "10.1.0.1"), alsoServing(theirNetwork, "10.1.0.1"), stranger}, stays},
		"no known network":           {[]twist{earlier, aimedAt(ourNetwork, "10.1.0.1"), stranger}, stays},
		"the network in use":         {[]twist{earlier, aimedAt(ourNetwork, "10.1.0.1"), alsoServing(ourNetwork, "10.1.0.1"), stranger}, closed},
		"a network named by mistake": {[]twist{earlier, aimedAt(theirNetwork, "10.1.0.1"), alsoServing(theirNetwork, "10.1.0.1!"), stranger}, stays},
		"two networks in use":        {[]twist{earlier, aimedAt(theirNetwork, "10.1.0.1"), alsoServing(ourNetwork, "10.1.0.1"), alsoServing(theirNetwork, "10.1.0.1"), stranger}, stays},

		"a server by provider ID":       {[]twist{earlier, aimedAtServer(7, "n", fixtures.ProviderID("hcloud://7")), stranger}, closed},
		"another server":                {[]twist{earlier, aimedAtServer(7, "n", fixtures.ProviderID("hcloud://9"), fixtures.ExternalIPs("198.51.100.7")), stranger}, stays},
		"a server by public address":    {[]twist{earlier, aimedAtServer(7, "n", fixtures.ExternalIPs("198.51.100.7")), stranger}, closed},
		"a server by private address":   {[]twist{earlier, aimedAtServer(8, "n", fixtures.InternalIPs("10.0.0.8")), stranger}, stays},
		"a server by address and name":  {[]twist{earlier, aimedAtServer(8, "eight", fixtures.InternalIPs("10.0.0.8")), stranger}, closed},
		"an orphan's server by address": {[]twist{aimedAtServer(8, "n", fixtures.InternalIPs("10.0.0.8")), stranger}, closed},
	} {
		survey, got := newScene(c.twists).survey(), stays
		for _, recipient := range survey.Services {
			strays, _ := survey.Strays(recipient)
			for _, stray := range strays {
				if got += closed; stray.Holder != nil {
					got += " for " + stray.Holder.Owner.Name
				}
				if stray.Keeper != nil {
					got += fmt.Sprintf(", left to %s first", stray.Keeper.Owner.Name)
				}
			}
		}
		if got != c.want {
			t.Errorf("%s: want %q, got %q", name, c.want, got)
		}
	}
}

func TestWhichBalancersAreLeftovers(t *testing.T) {
	const used, orphan = "", "orphan"
	retainedIn := func(cluster owner.Cluster) twist {
		return func(s *scene) {
			s.settings.Cluster.Name, s.b.Listeners, s.b.Targets = "prod", nil, nil
			s.b.Labels = owner.Released(owner.Record{Owner: owner.Owner{Cluster: cluster, Namespace: "shop", Name: "web"}}.With(s.b.Labels))
		}
	}
	deleted := func(s *corev1.Service) { s.DeletionTimestamp = &metav1.Time{} }
	wide := balancer.Group{Name: "edge"}
	for name, c := range map[string]struct {
		twists []twist
		want   string
	}{
		"its Service":                       {[]twist{with("web", 80, 31000)}, used},
		"its Service, being deleted":        {[]twist{with("web", 80, 31000, served, deleted)}, used},
		"no Service":                        {[]twist{stranger}, orphan},
		"a restored, invalid Service":       {[]twist{with("web", 80, 31000, restored, fixtures.Annotations("lb-algorithm", "fastest"))}, used},
		"a restored Service, being deleted": {[]twist{with("web", 80, 31000, restored, served, deleted)}, orphan},
		"ignored":                           {[]twist{with("web", 80, 31000, isIgnored)}, used},
		"ignored, and a ClusterIP":          {[]twist{with("web", 80, 0, isIgnored, ofClusterIP)}, orphan},
		"ignored, and a NodePort":           {[]twist{with("web", 80, contested, isIgnored, ofNodePort)}, used},
		"handed away":                       {[]twist{inTransit}, used},
		"another tool's":                    {[]twist{unlabelled}, used},
		"HCCM's again":                      {[]twist{labelled(owner.LabelHCCM, "uid-new"), with("new", 80, 31000, isIgnored, ofHCCM)}, used},

		"a group with an ignored member":  {[]twist{sharedIn("here", edgeGroup, map[int]string{80: "a"}), with("a", 80, 31000, isIgnored)}, used},
		"a group whose member is private": {[]twist{sharedIn("here", edgeGroup, map[int]string{80: "a"}), with("a", 80, 0, isIgnored, ofClusterIP)}, orphan},
		"a group that one is joining":     {[]twist{sharedIn("here", edgeGroup, map[int]string{80: "a"}), with("b", 81, 31000, inEdge)}, used},
		"a group that one may not join":   {[]twist{sharedIn("here", wide, map[int]string{80: "a"}), with("b", 81, 31000, fixtures.Annotations("shared-balancer", wide.String()))}, orphan},

		"retained":                           {[]twist{retainedIn(owner.Cluster{ID: "here"})}, "retained"},
		"retained, and MetalLB has the name": {[]twist{retainedIn(owner.Cluster{ID: "here"}), with("web", 80, 31000, restored, fixtures.Ingress("10.0.16.240"))}, "retained"},
		"retained by a cluster of our name":  {[]twist{retainedIn(owner.Cluster{ID: "there", Name: "prod"})}, "retained"},
		"retained elsewhere":                 {[]twist{retainedIn(owner.Cluster{ID: "there", Name: "test"})}, used},

		"an earlier cluster's":            {[]twist{earlier}, "orphan, earlier"},
		"an earlier cluster's, namesake":  {[]twist{earlier, with("web", 80, contested, restored)}, used},
		"rebuilt on fewer nodes":          {[]twist{earlier, aimedAt(0, "203.0.113.1", "203.0.113.9!")}, "orphan, earlier, doubtful"},
		"a live cluster that lost a node": {[]twist{earlier, aimedAt(0, "203.0.113.1", "203.0.113.9")}, used},
		"other nodes":                     {[]twist{earlier, aimedAt(0, "203.0.113.9!")}, used},
		"another network":                 {[]twist{earlier, oursDefault, aimedAt(theirNetwork, "10.1.0.1")}, used},
		"held for another cluster":        {[]twist{earlier, onceHanded, with("old", 80, contested), madeLast}, used},
	} {
		leftovers, _ := newScene(c.twists).survey().Leftovers()
		got := strings.Repeat("retained", len(leftovers.Retained))
		for _, l := range leftovers.Orphans {
			got += orphan + map[bool]string{true: ", earlier"}[l.OfEarlierCluster] + map[bool]string{true: ", doubtful"}[l.Doubtful]
		}
		if got != c.want {
			t.Errorf("%s: want %q, got %q", name, c.want, got)
		}
	}
}
