package desired

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// builder collects the warnings and the broken settings while a spec is put together.
type builder struct {
	settings   Settings
	service    *corev1.Service
	values     annotation.Values
	portValues map[int]annotation.Values
	// group is that of the balancer which the spec is for.
	group balancer.Group
	// unreadable says that some annotation could not be read.
	unreadable bool
	// endpoints holds the nodes that have local endpoints. It is nil if every node can serve.
	endpoints *endpointsByFamily
	// standby is the spec's KeepsStandby.
	standby bool
	// ignoresCordons keeps cordoned nodes, whatever the Service is like.
	ignoresCordons bool
	// lacksAddresses says that some node was left out for want of an address.
	lacksAddresses bool

	balancer.Report
	// problem is the first broken setting.
	problem error
	// invalid and portInvalid are the parts that broken settings decide, of the balancer and of each port.
	invalid     balancer.Parts
	portInvalid map[int]balancer.Parts
}

func (s Settings) newBuilder(service *corev1.Service, topology Topology, m mode, group balancer.Group) *builder {
	s.Defaults = s.defaultsFor(m)
	parsed, err := annotation.Parse(service.Annotations, s.Defaults, servicePorts(service))
	b := &builder{
		settings: s, service: service, values: parsed.Values, portValues: parsed.Ports, unreadable: err != nil,
		Report: balancer.Report{Warnings: parsed.Warnings}, problem: err, invalid: parsed.InvalidParts() &^ balancer.PartListener, portInvalid: map[int]balancer.Parts{},
		group: group, endpoints: localEndpoints(service, topology.Slices),
	}
	for number, values := range parsed.Ports {
		b.portInvalid[number] = values.InvalidParts() & balancer.PartListener
	}
	if s.limits.Unknown {
		b.keepAllSettings()
	}
	if b.values.GuestOf != "" && b.values.SharedBalancer != "" {
		b.invalidate(balancer.PartCreation, contradiction("%s and %s both choose the balancer. Remove one of them.", b.values.Origin(annotation.GuestOf), b.values.Origin(annotation.SharedBalancer)))
	}
	if group.Guests {
		b.asGuest(m.OwnersTargets)
	}
	return b
}

func contradiction(format string, args ...any) error {
	return notice.Stop(notice.ConflictingSettings, format, args...)
}

// invalidate records a broken setting, and the parts of the balancer that it decides.
func (b *builder) invalidate(parts balancer.Parts, problem error) {
	b.invalid |= parts
	b.problem = cmp.Or(b.problem, problem)
}

// invalidatePort is invalidate for parts of one listener.
func (b *builder) invalidatePort(port int, parts balancer.Parts, problem error) {
	b.portInvalid[port] |= parts
	b.problem = cmp.Or(b.problem, problem)
}

// needs warns of robotlb/ annotations that are set while what they depend on is not.
func (b *builder) needs(what string, names ...annotation.Name) {
	for _, name := range names {
		if b.values.Origin(name).Level >= annotation.Service {
			b.ineffective(b.values.Origin(name), what)
		}
	}
}

func (b *builder) ineffective(origin annotation.Origin, what string) {
	// What seems to be missing may be the annotation that could not be read.
	if !b.unreadable {
		b.Warn(notice.IneffectiveAnnotation, "%s has no effect without %s. Add that, or remove the annotation.", origin, what)
	}
}

// chooseNodes sets the spec's nodes, unless the setting that chooses them is broken.
func (b *builder) chooseNodes(spec *Spec, topology Topology) {
	if b.invalid.Has(balancer.PartTargets) {
		spec.UnusableNodes = b.unusableNodes(nil, topology)
		return
	}
	before := len(b.Warnings)
	spec.Nodes = b.nodes(topology)
	spec.UnusableNodes = b.unusableNodes(spec.Nodes, topology)
	if !b.lacksAddresses {
		return
	}
	spec.OtherNodes = b.otherNodes(topology)
	if len(spec.OtherNodes) > 0 && b.invalid.Has(balancer.PartNetwork|balancer.PartTargetAddresses) {
		// Which kind of address the nodes need is not known.
		b.Warnings = b.Warnings[:before]
	}
}

// privateTargets reports whether the balancer is to reach the nodes through a network.
func (b *builder) privateTargets() bool { return b.values.Network != "" && b.values.PrivateTargets }

// otherNodes lists the further nodes that would be chosen for the other kind of target, private or public.
func (b *builder) otherNodes(topology Topology) []balancer.Node {
	opposite := *b
	opposite.Warnings, opposite.values.Network, opposite.values.PrivateTargets = nil, "any", !b.privateTargets()
	return slices.DeleteFunc(opposite.nodes(topology), func(node balancer.Node) bool { return node.MayHaveTarget(b.privateTargets()) })
}
