package soak

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/testing/fixtures"
)

// otherFinalizer is another controller's.
const otherFinalizer = "example.com/hold"

var tcpPorts = []int32{80, 443, 22, 25, 8080, 8443, 9090}

var serviceOperations = []operation{
	{6, onService((*world).deleteService)},
	{3, onService((*world).forceRecreate)},
	{1, onService((*world).stripFinalizer)},
	{1, onService((*world).switchOtherFinalizer)},
	{3, onService((*world).switchIgnore)},
	{3, onService((*world).switchPause)},
	{4, onService((*world).leaveType)},
	{2, onService(func(w *world, k key) {
		w.leaveType(k)
		w.becomeLoadBalancer(k)
	})},
	{1, onService(func(w *world, k key) {
		w.loseOwnershipProof(k, false)
		w.setIngress(k, foreignAddress)
	})},
	{8, editing((*world).editPorts)},
	{4, editing((*world).editPolicy)},
	{1, editing((*world).editSourceRanges)},
	{22, editing((*world).annotateFeature)},
	{14, editing((*world).annotateAnything)},
	{9, editing((*world).removeAnnotation)},
	{2, editing((*world).annotateInvalid)},
}

// onService mostly brings a Service back to be served, if it is not, so that few edits are wasted.
func onService(do func(*world, key)) func(*world) {
	return func(w *world) {
		k := pick(w, w.keys...)
		switch s := w.services[k]; {
		case s == nil:
			w.createService(k)
		case s.DeletionTimestamp != nil && slices.Contains(s.Finalizers, otherFinalizer) && w.oneIn(2):
			w.switchOtherFinalizer(k)
		case ignored(s) && w.oneIn(3):
			w.switchIgnore(k)
		case paused(s) && w.oneIn(3):
			w.switchPause(k)
		case s.Spec.Type != corev1.ServiceTypeLoadBalancer && !w.oneIn(4):
			w.becomeLoadBalancer(k)
		case !wantsBalancer(s) && !ignored(s) && w.oneIn(2):
			w.leaveType(k)
		default:
			do(w, k)
		}
	}
}

func editing(edit func(*world, *corev1.Service)) func(*world) {
	return onService(func(w *world, k key) {
		w.editService(k, "is edited", func(s *corev1.Service) {
			edit(w, s)
			w.mostlyFix(s)
		})
	})
}

// mostlyFix fixes contradicting settings four times out of five.
func (w *world) mostlyFix(s *corev1.Service) {
	if w.oneIn(5) {
		return
	}
	for _, mistake := range w.modelOf(s).contradictions() {
		mistake.fix(s)
	}
}

func (w *world) editService(k key, what string, edit func(*corev1.Service)) {
	s := w.services[k].DeepCopy()
	if s.Annotations == nil {
		s.Annotations = map[string]string{}
	}
	edit(s)
	w.keepToModel(s)
	w.logService(s, what)
	w.must(w.api.Update(w.ctx, s))
	w.refresh(k)
}

func (w *world) logService(s *corev1.Service, what string) {
	if w.tracing {
		w.logf("service %s/%s %s: %v %s%s", s.Namespace, s.Name, what, s.Annotations, s.Spec.LoadBalancerIP, when(len(s.Spec.LoadBalancerSourceRanges) > 0, " restricted"))
	}
}

func (w *world) createService(k key) {
	s := fixtures.Service(k.Namespace, k.Name, fixtures.ServicePorts(servicePort(pick(w, tcpPorts[:2]...))))
	if w.oneIn(3) {
		s.Spec.LoadBalancerClass = new("robotlb")
	}
	s.Spec.LoadBalancerClass = w.classFor(k, s.Spec.LoadBalancerClass)
	for w.modelOf(s).asHCCM() && !w.oneIn(3) {
		w.editHCCMAnnotation(s)
	}
	for range w.rand.IntN(4) {
		pick(w, (*world).annotateFeature, (*world).annotateFeature, (*world).annotateAnything, (*world).editPorts, (*world).editPolicy)(w, s)
	}
	if w.oneIn(8) {
		w.pickPrimaryIP(s)
	}
	w.mostlyFix(s)
	w.submit(s)
	w.scheduleEndpoints(k)
}

func (w *world) submit(s *corev1.Service) {
	w.keepToModel(s)
	w.logService(s, "is created")
	w.must(w.api.Create(w.ctx, s))
	w.refresh(keyOf(s))
}

func (w *world) deleteService(k key) {
	w.logf("service %s is deleted", k)
	w.noteDeletion(w.services[k])
	w.must(w.api.Delete(w.ctx, w.services[k].DeepCopy()))
	w.refresh(k)
}

// stripFinalizer is what kubectl replace does, and what users do to force a deletion.
func (w *world) stripFinalizer(k key) {
	w.abandoned[string(w.services[k].UID)] = true
	w.loseOwnershipProof(k, true)
	w.editService(k, "loses its finalizers", fixtures.Finalizers())
}

// forceRecreate gives the Service a new UID without letting the operator clean up, as a restore does.
func (w *world) forceRecreate(k key) {
	old := w.services[k]
	if w.stripFinalizer(k); w.services[k] != nil {
		w.deleteService(k)
	}
	s := fixtures.Service(k.Namespace, k.Name, fixtures.Type(old.Spec.Type), fixtures.Ports())
	s.Annotations = maps.Clone(old.Annotations)
	s.Spec.LoadBalancerClass, s.Spec.ExternalTrafficPolicy = old.Spec.LoadBalancerClass, old.Spec.ExternalTrafficPolicy
	if old.Spec.Type == corev1.ServiceTypeLoadBalancer {
		s.Spec.LoadBalancerClass = w.classFor(k, old.Spec.LoadBalancerClass)
	}
	for _, port := range old.Spec.Ports {
		s.Spec.Ports = append(s.Spec.Ports, servicePort(port.Port))
	}
	if w.oneIn(2) {
		// A backup holds the finalizers too.
		s.Finalizers = old.Finalizers
	}
	w.submit(s)
}

func (w *world) switchOtherFinalizer(k key) {
	w.editService(k, "gets or loses another finalizer", func(s *corev1.Service) {
		if i := slices.Index(s.Finalizers, otherFinalizer); i >= 0 {
			s.Finalizers = slices.Delete(s.Finalizers, i, i+1)
		} else if s.DeletionTimestamp == nil {
			s.Finalizers = append(s.Finalizers, otherFinalizer)
		}
	})
}

func (w *world) leaveType(k key) {
	w.loseOwnershipProof(k, false)
	w.editService(k, "changes its type", func(s *corev1.Service) {
		s.Spec.Type, s.Spec.LoadBalancerSourceRanges = pick(w, corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort), nil
	})
}

// becomeLoadBalancer is the only moment at which a class can change.
func (w *world) becomeLoadBalancer(k key) {
	w.editService(k, "is a LoadBalancer again", func(s *corev1.Service) {
		s.Spec.Type, s.Spec.LoadBalancerClass = corev1.ServiceTypeLoadBalancer, w.classFor(k, pick(w, nil, nil, new("robotlb"), new("example.com/other")))
	})
}

// foreignAddress is what another controller writes in the status.
const foreignAddress = "192.0.2.250"

func (w *world) setIngress(k key, address string) {
	s := w.services[k].DeepCopy()
	// With an address, such a Service could not be told from one that robotlb served before it replaced HCCM.
	restored := w.modelOf(s).asHCCM() && slices.Contains(s.Finalizers, finalizer) && meta.FindStatusCondition(s.Status.Conditions, hccmCondition) == nil
	if s.Spec.Type == corev1.ServiceTypeLoadBalancer && !restored {
		w.logf("service %s gets the address %s from another controller", k, address)
		fixtures.Ingress(address)(s)
		w.must(w.api.Status().Update(w.ctx, s))
		w.refresh(k)
	}
}

const udpPort = 53

func servicePort(number int32) corev1.ServicePort {
	port := corev1.ServicePort{Name: "p" + strconv.Itoa(int(number)), Port: number, Protocol: corev1.ProtocolTCP}
	if number == udpPort {
		port.Protocol = corev1.ProtocolUDP
	}
	return port
}

func (w *world) editPorts(s *corev1.Service) {
	toggled := []int32{pick(w, tcpPorts...)}
	switch w.rand.IntN(10) {
	case 0:
		toggled = tcpPorts
	case 1:
		toggled = []int32{udpPort}
	case 2, 3:
		toggled = append(toggled, s.Spec.Ports[0].Port)
	}
	old := s.Spec.Ports
	s.Spec.Ports = slices.DeleteFunc(slices.Clone(old), func(port corev1.ServicePort) bool { return slices.Contains(toggled, port.Port) })
	for _, number := range toggled {
		if !slices.ContainsFunc(old, func(port corev1.ServicePort) bool { return port.Port == number }) {
			s.Spec.Ports = append(s.Spec.Ports, servicePort(number))
		}
	}
	if len(s.Spec.Ports) == 0 {
		s.Spec.Ports = []corev1.ServicePort{servicePort(udpPort)}
	}
}

func (w *world) editPolicy(s *corev1.Service) {
	switch {
	case s.Spec.Type == corev1.ServiceTypeClusterIP:
	case s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal:
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
	default:
		s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	}
}

func (w *world) editSourceRanges(s *corev1.Service) {
	if len(s.Spec.LoadBalancerSourceRanges) > 0 {
		s.Spec.LoadBalancerSourceRanges = nil
	} else if s.Spec.Type == corev1.ServiceTypeLoadBalancer {
		s.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"}
	}
}

func keyOf(s *corev1.Service) key { return key{Namespace: s.Namespace, Name: s.Name} }

func ingressOf(s *corev1.Service) []string {
	var entries []string
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		entry := ingress.IP + ingress.Hostname
		if ingress.IPMode != nil {
			entry += fmt.Sprint("/", *ingress.IPMode)
		}
		entries = append(entries, entry)
	}
	return entries
}
