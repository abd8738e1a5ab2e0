package desired_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/testing/fixtures"
)

const exclusionLabel = "node.kubernetes.io/exclude-from-external-load-balancers"

func exclude(names, value string) edit { return nodes(names, fixtures.Label(exclusionLabel, value)) }
func taint(names, key string) edit     { return nodes(names, fixtures.Taint(key)) }
func provider(names, id string) edit   { return nodes(names, fixtures.ProviderID(id)) }
func cordon(names string) edit         { return nodes(names, fixtures.Cordoned) }
func static(in *input)                 { in.StaticNodes = true }

var (
	notReady   = fixtures.Condition(corev1.NodeReady, corev1.ConditionUnknown)
	noExternal = fixtures.ExternalIPs()
)

// manyNodes is more than the smallest type holds.
func manyNodes(in *input) {
	for i := range 25 {
		in.Nodes = append(in.Nodes, robot("z"+strings.Repeat("z", i), 10+i))
	}
}

const everyNode = "192.0.2.1 192.0.2.2 192.0.2.3"

var nodeCases = map[string]struct {
	edits   []edit
	want    string
	message []string
}{
	"without a network":                {nil, everyNode, nil},
	"with a network":                   {[]edit{annotated("lb-network=net")}, "10.1.0.1 10.1.0.2 10.1.0.3", nil},
	"opted out of the default network": {[]edit{byDefault("lb-network=net"), annotated("lb-network=none")}, everyNode, nil},
	"not ready":                        {[]edit{nodes("bc", notReady)}, everyNode, nil},
	"leaving": {[]edit{
		taint("a", "ToBeDeletedByClusterAutoscaler"), nodes("b", func(n *corev1.Node) { n.DeletionTimestamp = &metav1.Time{} }),
	}, "192.0.2.3", nil},
	"excluded":            {[]edit{exclude("a", ""), exclude("b", "true"), exclude("c", "false")}, "192.0.2.3", nil},
	"all excluded":        {[]edit{exclude("abc", "")}, "", []string{"NoTargets", exclusionLabel, "all 3", "ROBOTLB_IGNORE_EXCLUSION_LABEL"}},
	"exclusion ignored":   {[]edit{exclude("abc", ""), func(in *input) { in.IgnoreExclusionLabel = true }}, everyNode, nil},
	"no nodes":            {[]edit{func(in *input) { in.Nodes = nil }}, "", []string{"NoTargets", "no Nodes"}},
	"selector":            {[]edit{annotated("node-selector=name in (a,c),role!=control-plane")}, "192.0.2.1 192.0.2.3", nil},
	"selector of nothing": {[]edit{annotated("node-selector=pool=edge")}, "", []string{"NoTargets", "0 of 3 Kubernetes Nodes", "pool=edge"}},

	"cordoned":                                   {[]edit{cordon("a")}, "192.0.2.2 192.0.2.3", nil},
	"half are cordoned":                          {[]edit{cordon("a"), exclude("c", "")}, "192.0.2.2", nil},
	"most are cordoned":                          {[]edit{cordon("ab")}, everyNode, nil},
	"all are cordoned":                           {[]edit{cordon("abc")}, everyNode, nil},
	"cordoned, and another fails":                {[]edit{cordon("a"), nodes("b", notReady)}, everyNode, nil},
	"cordoned and rebooting":                     {[]edit{cordon("a"), nodes("a", notReady)}, "192.0.2.2 192.0.2.3", nil},
	"cordoned, and the only one selected":        {[]edit{cordon("a"), annotated("node-selector=name=a")}, "192.0.2.1", nil},
	"cordoned, and the only one with an address": {[]edit{cordon("a"), nodes("bc", noExternal), provider("bc", "hrobot://1")}, "192.0.2.1", []string{"NodeWithoutAddress"}},
	"cordoned, and none has an address":          {[]edit{cordon("abc"), nodes("abc", noExternal), provider("abc", "hrobot://1")}, "", []string{"NoTargets", "ExternalIP"}},
	"cordoned under Local":                       {[]edit{cordon("a"), local(on("a"), on("b"))}, "192.0.2.1 192.0.2.2", nil},
	"cordoned, an endpoint names no node":        {[]edit{cordon("a"), local(discoveryv1.Endpoint{})}, "192.0.2.2 192.0.2.3", nil},
	"cordoned and static":                        {[]edit{cordon("a"), static}, everyNode, nil},
	"cordoned in place of HCCM":                  {[]edit{cordon("a"), replacesHCCM, annotated("lb-network=none")}, everyNode, nil},

	"Cluster ignores endpoints": {[]edit{local(on("a")), spec(func(s *corev1.ServiceSpec) { s.ExternalTrafficPolicy = "" })}, everyNode, nil},
	"Local":                     {[]edit{local(on("c"), on("a"), on("gone"))}, "192.0.2.1 192.0.2.3", nil},
	"Local, terminating": {[]edit{
		local(unready("a", nil, new(true)), unready("b", new(false), new(true)), unready("c", new(true), nil)),
	}, "192.0.2.1", nil},
	"Local follows endpoints on a leaving node": {[]edit{local(on("a")), taint("a", "ToBeDeletedByClusterAutoscaler")}, "192.0.2.1", nil},
	"Local, an endpoint names no node":          {[]edit{local(discoveryv1.Endpoint{}), exclude("c", "")}, "192.0.2.1 192.0.2.2", nil},
	"Local, no endpoint":                        {[]edit{local()}, "", []string{"NoTargets", "Local"}},
	"Local, narrowed by the selector":           {[]edit{local(on("a"), on("b")), annotated("node-selector=name!=a")}, "192.0.2.2", nil},
	"static: the selector decides":              {[]edit{static, local(on("a")), annotated("node-selector=name!=a")}, "192.0.2.2 192.0.2.3", nil},
	"static without a selector":                 {[]edit{static, local(), exclude("c", "")}, "192.0.2.1 192.0.2.2", nil},

	"IPv6 Service":                   {[]edit{families("IPv6")}, "2001:db8::1 2001:db8::2 2001:db8::3", nil},
	"dual-stack":                     {[]edit{families("IPv4", "IPv6")}, everyNode, nil},
	"IPv6 first in a network":        {[]edit{families("IPv6", "IPv4"), annotated("lb-network=net")}, "10.1.0.1 10.1.0.2 10.1.0.3", nil},
	"Local, IPv6 only":               {[]edit{families("IPv6"), local(), overIPv6(on("b"))}, "2001:db8::2", nil},
	"Local, IPv4 targets":            {[]edit{families("IPv4", "IPv6"), local(on("a")), overIPv6(on("a"), on("b"))}, "192.0.2.1", nil},
	"Local, IPv6 targets":            {[]edit{families("IPv6", "IPv4"), local(on("a")), overIPv6(on("b"))}, "2001:db8::2", nil},
	"Local, IPv6 first in a network": {[]edit{families("IPv6", "IPv4"), annotated("lb-network=net"), local(on("a")), overIPv6(on("b"))}, "10.1.0.1", nil},
	"Local, IPv6 first on cloud servers": {[]edit{
		families("IPv6", "IPv4"), provider("a", "hcloud://1"), provider("b", "hcloud://2"), local(on("a")), overIPv6(on("b"), on("c")),
	}, "server 1 2001:db8::3", nil},
	"one lacks an address":      {[]edit{nodes("b", noExternal), provider("b", "hrobot://1")}, "192.0.2.1 192.0.2.3", []string{"NodeWithoutAddress", "ExternalIP", " b."}},
	"all lack an address":       {[]edit{nodes("abc", noExternal), provider("abc", "hcloud://bm-1")}, "", []string{"NoTargets", "ExternalIP", "robotlb/lb-network"}},
	"one may be a cloud server": {[]edit{nodes("b", noExternal)}, "192.0.2.1 [fd00::2 10.1.0.2] 192.0.2.3", nil},
	"public InternalIP":         {[]edit{nodes("ab", fixtures.InternalIPs("10.1.0.9", "198.51.100.9")), nodes("b", noExternal)}, "192.0.2.1 198.51.100.9 192.0.2.3", nil},
	"an InternalIP that is not public": {[]edit{
		nodes("b", fixtures.InternalIPs("100.64.0.1", "127.0.0.1", "169.254.0.1")), nodes("b", noExternal), provider("b", "hrobot://1"),
	}, "192.0.2.1 192.0.2.3", []string{"NodeWithoutAddress"}},
	"mixed": {[]edit{provider("a", "hcloud://42"), provider("b", "hcloud://bm-42"), provider("c", "hrobot://42")},
		"server 42 192.0.2.2 192.0.2.3", nil},
	"mixed in a network": {[]edit{provider("a", "hcloud://42"), provider("b", "hcloud://+1"), provider("c", "hcloud://0"), annotated("lb-network=net")},
		"server 42 (private) 10.1.0.2 10.1.0.3", nil},
}

func TestWhichNodesGetTrafficAndByWhichAddress(t *testing.T) {
	for name, c := range nodeCases {
		t.Run(name, func(t *testing.T) {
			state := build(c.edits...).state()
			var got []string
			for _, node := range balancer.Required(state.Spec.Nodes) {
				if candidates := node.Candidates(state.Spec.Network != ""); len(candidates) > 0 {
					got = append(got, candidates[0].String())
				} else {
					got = append(got, fmt.Sprint(node.Addresses))
				}
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %s", got, c.want)
			}
			expectMessage(t, state, c.message...)
		})
	}
}

func TestACordonedNodeIsNotKeptForTheOtherKindOfAddress(t *testing.T) {
	state := build(cordon("a"), provider("abc", "hrobot://1"), nodes("bc", fixtures.InternalIPs()), nodes("c", noExternal)).state()
	if chosen, other := describeNodes(state.Spec.Nodes), describeNodes(state.Spec.OtherNodes); chosen != "b" || other != "" {
		t.Errorf("got the nodes %q and the other nodes %q", chosen, other)
	}
}

func TestAMemberAvoidsCordonedNodesOnlyIfEitherKindOfAddressAllows(t *testing.T) {
	for lacking, want := range map[string]string{"": "b c", "bc": "a b c", "abc": "b c"} {
		state := build(cordon("a"), annotated("shared-balancer=edge"), provider("abc", "hrobot://1"), nodes(lacking, fixtures.InternalIPs())).state()
		if got := describeNodes(state.Spec.Nodes); got != want {
			t.Errorf("with no InternalIP on %q: got %q, want %q", lacking, got, want)
		}
	}
}

func TestTrimmedObjectsGiveTheSameState(t *testing.T) {
	all := map[string][]edit{"readiness counts": {manyNodes, nodes("a", notReady)}}
	for name, c := range nodeCases {
		all[name] = c.edits
	}
	for name, c := range standbyCases {
		all["standby: "+name] = c.edits
	}
	for name, c := range messageCases {
		all[name] = c.edits
	}
	for name, c := range roleCases {
		all[name] = c.edits
	}
	for name, edits := range all {
		whole, trimmed := build(edits...), build(edits...)
		trimmed.service = trimmed.TrimService(trimmed.service)
		for i, node := range trimmed.Nodes {
			trimmed.Nodes[i] = desired.TrimNode(desired.TrimNode(node)) // Informers may trim an object again.
		}
		for i, slice := range trimmed.Slices {
			trimmed.Slices[i] = desired.TrimSlice(desired.TrimSlice(slice))
		}
		// A state keeps the nodes as they were given.
		if diff := gocmp.Diff(whole.state(), trimmed.state(), gocmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.IgnoreFields(desired.State{}, "nodes")); diff != "" {
			t.Errorf("%s (-whole +trimmed):\n%s", name, diff)
		}
	}
}
