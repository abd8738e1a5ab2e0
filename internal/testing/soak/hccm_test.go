package soak

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	hccmFinalizer = "service.kubernetes.io/load-balancer-cleanup"
	hccmCondition = "robotlb/ReplacesHCCM"
	labelHCCM     = "hcloud-ccm/service-uid"
	labelAsHCCM   = "robotlb/as-hccm"
)

// replacement is the part of a history in which robotlb replaces HCCM.
type replacement struct {
	// hccmKeys are the Services that are served as HCCM would. They never have robotlb's class, and all others
	// do, but for those of servedBefore. So the oracle need not follow the labels to know how one is served.
	hccmKeys []key
	// servedBefore holds the balancers of the Services without a class that robotlb served before the switch.
	servedBefore []int64
	inherited    []*inheritance
}

// chooseHCCMSetup returns the switch and HCCM's variables.
func (w *world) chooseHCCMSetup() []string {
	defaults := map[string]string{
		"lb-ipv6": "true", "lb-publish-private-ip": "true", "lb-private-targets": "false", "deletion-policy": w.setup.defaults["deletion-policy"],
	}
	environment := []string{"ROBOTLB_REPLACE_HCCM=true"}
	set := func(variable, annotation, meaning string) {
		environment, defaults[annotation] = append(environment, variable), meaning
	}
	if !w.oneIn(3) {
		set("HCLOUD_NETWORK=blue", "lb-network", "blue")
		if w.oneIn(2) {
			set("HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP=true", "lb-private-targets", "true")
		}
	}
	if w.oneIn(4) {
		set("HCLOUD_LOAD_BALANCERS_DISABLE_PRIVATE_INGRESS=true", "lb-publish-private-ip", "false")
	}
	if w.oneIn(4) {
		set("HCLOUD_LOAD_BALANCERS_ALGORITHM_TYPE=least_connections", "lb-algorithm", "least-connections")
	}
	w.setup.hccmDefaults = defaults
	return environment
}

func (w *world) populateForReplacement(k key) {
	switch w.rand.IntN(8) {
	case 0:
		w.createService(k)
	case 1:
		w.inheritFromRobotlb(k)
	case 2:
		w.hccmKeys = append(w.hccmKeys, k)
		w.createService(k)
	default:
		w.hccmKeys = append(w.hccmKeys, k)
		w.inheritFromHCCM(k)
	}
}

// classFor replaces a class that would change how the Service is served.
func (w *world) classFor(k key, class *string) *string {
	switch {
	case !w.setup.replacesHCCM || class != nil && *class != "robotlb":
		return class
	case slices.Contains(w.hccmKeys, k):
		return nil
	}
	return new("robotlb")
}

// inheritFromRobotlb leaves a Service without a class that the switch must not change, whatever annotations of HCCM it has.
func (w *world) inheritFromRobotlb(k key) {
	s := fixtures.Service(k.Namespace, k.Name, fixtures.ServicePorts(servicePort(80)), fixtures.Finalizers(finalizer))
	annotateForHCCM(s, "algorithm-type", "round_robin")
	w.submit(s)
	w.scheduleEndpoints(k)
	b := w.addBalancer(w.defaultName(k), map[string]string{
		labelUID: string(s.UID), "robotlb/claimed-uid": string(s.UID), labelCluster: clusterID, labelNamespace: k.Namespace, labelName: k.Name,
	})
	w.setIngress(k, b.IPv4.Addr.String())
	w.own[b.ID], w.servedBefore = newOwnedBalancer(k, b), append(w.servedBefore, b.ID)
}

func annotateForHCCM(s *corev1.Service, name, value string) {
	metav1.SetMetaDataAnnotation(&s.ObjectMeta, hccmPrefix+name, value)
}

func (w *world) editHCCMAnnotation(s *corev1.Service) {
	if !w.modelOf(s).asHCCM() {
		w.annotateAnything(s)
		return
	}
	setting := pick(w, hccmSettings...)
	if setting.values == nil {
		// No two Services ask for one name.
		setting.values = []string{"ingress-" + s.Namespace + "-" + s.Name, "edge-" + s.Namespace + "-" + s.Name}
	}
	annotateForHCCM(s, setting.theirs, pick(w, setting.values...))
}

// inheritFromHCCM leaves a Service and its balancer as HCCM does. One balancer in three was made by another tool.
func (w *world) inheritFromHCCM(k key) {
	foreign := w.oneIn(3)
	s := w.modelOf(w.submitToHCCM(k, foreign))
	managed := map[string]int64{}
	if len(s.domainLists()) > 0 {
		certificate, err := w.sim.AddCertificate(hetznersim.Certificate{
			Name: "ccm-managed-certificate-" + string(s.UID), Managed: true, Domains: []string{hccmDomain}, Labels: map[string]string{labelHCCM: string(s.UID)},
		})
		w.must(err)
		managed[hccmDomain], w.certificates[certificate.Name], w.orderedFor[certificate.ID] = certificate.ID, certificate.ID, key{}
	}
	b := s.balancerOfHCCM(managed)
	if foreign {
		w.leaveSignOfOtherTool(&b)
	}
	b, err := w.sim.AddBalancer(b)
	w.must(err)
	w.logDetail(b.Name, "balancer %d was %s", b.ID, map[bool]string{false: "made by HCCM", true: "made by another tool"}[foreign])
	h := newOwnedBalancer(k, withoutSelectors(b))
	w.own[b.ID], h.unproven, h.foreign = h, true, foreign

	published := s.DeepCopy()
	for _, entry := range s.ingress(b) {
		ingress := corev1.LoadBalancerIngress{Hostname: entry}
		if ip, mode, found := strings.Cut(entry, "/"); found {
			ingress = corev1.LoadBalancerIngress{IP: ip, IPMode: new(corev1.LoadBalancerIPMode(mode))}
		}
		published.Status.LoadBalancer.Ingress = append(published.Status.LoadBalancer.Ingress, ingress)
	}
	w.must(w.api.Status().Update(w.ctx, published))
	w.inherited = append(w.inherited, &inheritance{service: w.refresh(k), balancer: b})
}

func (w *world) submitToHCCM(k key, named bool) *corev1.Service {
	s := fixtures.Service(k.Namespace, k.Name, fixtures.ServicePorts(servicePort(pick(w, tcpPorts[:2]...))), fixtures.Finalizers(hccmFinalizer))
	annotateForHCCM(s, "location", "hel1")
	if named {
		annotateForHCCM(s, "name", "ingress-"+k.Namespace+"-"+k.Name)
	}
	for range w.rand.IntN(9) {
		pick(w, (*world).editHCCMAnnotation, (*world).editHCCMAnnotation, (*world).editHCCMAnnotation, (*world).editPolicy)(w, s)
	}
	if w.oneIn(6) {
		annotateForHCCM(s, "protocol", "https")
		annotateForHCCM(s, "http-managed-certificate-domains", hccmDomain)
	}
	// HCCM has served it, so it has no mistake, and its nodes fit.
	model := w.modelOf(s)
	if model.network() == 0 || model.privateOnly() {
		unannotate(s, "lb-private-targets", when(model.network() == 0 || !model.on("lb-private-targets"), "lb-public-interface"))
	}
	if len(model.machines()) == 0 {
		unannotate(s, "node-selector")
	}
	if len(w.machines) >= typeLimits["lb11"].targets {
		annotateForHCCM(s, "type", "lb21")
	}
	w.submit(s)
	w.scheduleEndpoints(k)
	return w.services[k]
}

// balancerOfHCCM gives some of what the Service leaves unset a value from earlier days.
func (s serviceModel) balancerOfHCCM(managed map[string]int64) hetznersim.Balancer {
	w := s.w
	b := hetznersim.Balancer{
		Name: s.balancerName(), Labels: map[string]string{labelHCCM: string(s.UID)}, Created: s.CreationTimestamp.Time,
		Type: s.value("balancer-type"), Algorithm: s.algorithm(), Network: s.network(), PrivateOnly: s.privateOnly(), Targets: s.targets(),
	}
	b.IPv4.DNSPtr, b.IPv6.DNSPtr = s.reverseDNS()[0], s.reverseDNS()[1]
	if s.leavesUnset("balancer-type") && w.oneIn(4) {
		b.Type = "lb21"
	}
	if s.leavesUnset("lb-algorithm") && w.oneIn(4) {
		b.Algorithm = hetznersim.LeastConnections
	}
	for _, port := range s.ports() {
		listener := port.listener(managed)
		if s.leavesUnset("lb-proxy-mode") && s.leavesUnset("lb-retries") && w.oneIn(4) {
			listener.ProxyProtocol, listener.HealthCheck.Retries = true, 5
		}
		b.Services = append(b.Services, listener)
	}
	return b
}

func (w *world) leaveSignOfOtherTool(b *hetznersim.Balancer) {
	switch sign := w.rand.IntN(3); {
	case sign == 0:
		b.Labels["provisioner"] = "terraform"
	case sign == 1 || b.PrivateOnly || len(w.machines) >= typeLimits["lb11"].targets:
		b.Created = b.Created.Add(-time.Hour)
	default:
		// It selects no server, so the oracle can leave it out of its account of traffic. It takes a slot, which only a large cluster would miss.
		b.Targets = append(b.Targets, hetznersim.Target{Selector: "role=none"})
	}
}

func withoutSelectors(b hetznersim.Balancer) hetznersim.Balancer {
	b.Targets = slices.DeleteFunc(slices.Clone(b.Targets), isSelector)
	return b
}

func isSelector(target hetznersim.Target) bool { return target.Selector != "" }

// hasSelector reports whether the balancer has the other tool's target, which is a public one.
func (w *world) hasSelector(id int64) bool {
	b, _ := w.sim.Balancer(id)
	return slices.ContainsFunc(b.Targets, isSelector)
}

// takeOverAmongFaults lets the operator meet faults before anybody edits what HCCM left.
func (w *world) takeOverAmongFaults() {
	for range w.rand.IntN(8) {
		if k := pick(w, w.keys...); w.oneIn(8) && w.services[k] != nil {
			w.switchIgnore(k)
		}
		w.operate(faultOperations)
		w.run(w.pause())
	}
}

// staleLabel is the obstacle of a Service whose name annotation leads to an earlier Service's balancer.
func (s serviceModel) staleLabel() obstacle {
	w := s.w
	b, taken := w.sim.BalancerNamed(s.Annotations[hccmPrefix+"name"])
	return obstacle{holds: taken && b.Labels[labelCluster] == "", reason: "BalancerConflict", fix: func(service *corev1.Service) {
		if !w.own[b.ID].foreign {
			delete(service.Annotations, hccmPrefix+"name")
			return
		}
		w.logf("by hand: somebody hands %d over", b.ID)
		w.must(w.sim.EditBalancer(b.ID, func(b *hetznersim.Balancer) {
			b.Labels[labelHCCM] = string(s.UID)
		}))
		w.own[b.ID].relabelled = true
		w.note(handsOverStaleLabel, true)
	}}
}

// finishForHCCM removes HCCM's finalizer from a Service that robotlb must not clean up after.
func (w *world) finishForHCCM(k key) {
	if s := w.services[k]; slices.Contains(s.Finalizers, hccmFinalizer) && (ignored(s) || s.Spec.LoadBalancerClass != nil) {
		w.abandoned[string(s.UID)] = true
		w.editService(k, "loses HCCM's finalizer", func(s *corev1.Service) {
			s.Finalizers = slices.DeleteFunc(s.Finalizers, func(name string) bool { return name == hccmFinalizer })
		})
	}
}
