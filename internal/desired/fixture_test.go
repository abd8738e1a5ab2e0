package desired_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/testing/fixtures"
)

// input is all that a state is made from.
type input struct {
	desired.Settings
	desired.Topology
	service *corev1.Service
}

// edit changes one thing about the usual input: a Service with the ports 22
// and 443, and the Robot nodes a, b and c.
type edit func(*input)

func build(edits ...edit) input {
	in := input{
		Settings: desired.Settings{Cluster: owner.Cluster{ID: "cluster"}, Class: "robotlb", Defaults: annotation.BuiltInDefaults()},
		Topology: desired.Topology{Nodes: []*corev1.Node{robot("a", 1), robot("b", 2), robot("c", 3)}},
		service: fixtures.Service("shop", "web", fixtures.UID("uid"), fixtures.ServicePorts(
			corev1.ServicePort{Name: "ssh", Port: 22, NodePort: 30022}, // An empty protocol means TCP.
			corev1.ServicePort{Name: "https", Port: 443, NodePort: 30443, Protocol: corev1.ProtocolTCP},
		)),
	}
	for _, change := range edits {
		change(&in)
	}
	return in
}

func (in input) state() desired.State { return in.For(in.service, in.Topology) }

func robot(name string, i int) *corev1.Node {
	return fixtures.Node(name,
		fixtures.Label("name", name),
		fixtures.Condition(corev1.NodeMemoryPressure, corev1.ConditionFalse), fixtures.Ready,
		fixtures.Addresses(corev1.NodeHostName, name),
		fixtures.InternalIPs(fmt.Sprint("fd00::", i), fmt.Sprint("10.1.0.", i)),
		fixtures.ExternalIPs(fmt.Sprint("2001:DB8:0::", i), fmt.Sprint("192.0.2.", i)),
	)
}

// service applies an option to the input's Service.
func service(option fixtures.ServiceOption) edit { return func(in *input) { option(in.service) } }

// annotated takes entries such as "lb-retries=5".
func annotated(entries ...string) edit {
	return func(in *input) {
		for _, entry := range entries {
			key, value, _ := strings.Cut(entry, "=")
			fixtures.Annotations(key, value)(in.service)
		}
	}
}

// byDefault is annotated for the operator's cluster-wide defaults.
func byDefault(entries ...string) edit {
	return func(in *input) {
		for _, entry := range entries {
			name, value, _ := strings.Cut(entry, "=")
			key := annotation.Table[slices.IndexFunc(annotation.Table, func(k annotation.Key) bool { return string(k.Name) == name })]
			if err := in.Defaults.SetDefault(key, "ROBOTLB_"+key.Variable, value); err != nil || key.Variable == "" {
				panic(fmt.Sprint("no such default: ", entry, err))
			}
		}
	}
}

func spec(change func(*corev1.ServiceSpec)) edit { return func(in *input) { change(&in.service.Spec) } }

func addPort(port, nodePort int32, protocol corev1.Protocol) edit {
	return spec(func(s *corev1.ServiceSpec) {
		s.Ports = slices.Insert(s.Ports, 0, corev1.ServicePort{Port: port, NodePort: nodePort, Protocol: protocol})
	})
}

func families(all ...corev1.IPFamily) edit {
	return spec(func(s *corev1.ServiceSpec) { s.IPFamilies = all })
}

// nodes changes the nodes whose one-letter names are listed.
func nodes(names string, change fixtures.NodeOption) edit {
	return func(in *input) {
		for _, node := range in.Nodes {
			if strings.Contains(names, node.Name) {
				change(node)
			}
		}
	}
}

func local(endpoints ...discoveryv1.Endpoint) edit {
	return func(in *input) {
		fixtures.Local(in.service)
		in.service.Spec.HealthCheckNodePort = 32000
		for _, endpoint := range endpoints {
			in.Slices = append(in.Slices, fixtures.EndpointSlice("shop", "web", fmt.Sprint(len(in.Slices)), endpoint))
		}
	}
}

// overIPv6 adds a slice of that family, after local.
func overIPv6(endpoints ...discoveryv1.Endpoint) edit {
	return func(in *input) {
		slice := fixtures.EndpointSlice("shop", "web", "ipv6", endpoints...)
		slice.AddressType = discoveryv1.AddressTypeIPv6
		in.Slices = append(in.Slices, slice)
	}
}

// on is an endpoint with no conditions, which counts as ready.
func on(node string) discoveryv1.Endpoint { return discoveryv1.Endpoint{NodeName: &node} }

func unready(node string, serving, terminating *bool) discoveryv1.Endpoint {
	return discoveryv1.Endpoint{NodeName: &node, Conditions: discoveryv1.EndpointConditions{Ready: new(false), Serving: serving, Terminating: terminating}}
}

func messages(state desired.State) []notice.Notice {
	if state.Err != nil {
		return append(slices.Clone(state.Warnings), notice.From(state.Err))
	}
	return state.Warnings
}

// expectMessage takes a reason and the words that its one message must have, or nothing for no message.
func expectMessage(t *testing.T, state desired.State, want ...string) {
	t.Helper()
	got := messages(state)
	if len(got) != min(len(want), 1) || len(want) > 0 && (string(got[0].Reason) != want[0] ||
		slices.ContainsFunc(want[1:], func(word string) bool { return !strings.Contains(got[0].Message, word) })) {
		t.Errorf("got the messages %v, want %q", got, want)
	}
}

func claimedBy(o owner.Owner) balancer.Labels { return owner.Claimed(owner.Record{Owner: o}) }
