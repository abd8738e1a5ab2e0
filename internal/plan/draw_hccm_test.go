package plan_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"robotlb/internal/annotation"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
)

// replacing is what a world has only while robotlb replaces HCCM.
type replacing struct {
	asHCCM    bool
	variables map[string]string
	// foreign is the ID of the balancer that another tool made, and theirCertificate that of the one that HCCM ordered.
	foreign, theirCertificate int64
}

// withoutProviderID is the only node that HCCM has not given one.
var withoutProviderID = node("without-provider-id", []string{"10.1.1.6"}, []string{"100.64.1.6"})

func (w *world) replaceHCCM(variables map[string]string) {
	defaults, err := annotation.HCCMDefaults(settings.Defaults, variables)
	if err != nil {
		w.t.Fatalf("HCCM's variables: %v", err)
	}
	w.t.Logf("replacing HCCM with %v", variables)
	w.asHCCM, w.variables, w.settings.ReplaceHCCM, w.settings.HCCMDefaults = true, variables, true, defaults
	w.service.CreationTimestamp = metav1.NewTime(w.clock.Now())
	w.markTakenOver()
}

// markTakenOver does to the Service what the controller does before the first step.
func (w *world) markTakenOver() {
	w.service.Finalizers = []string{desired.Finalizer}
	w.service.Status.Conditions = []metav1.Condition{{Type: desired.HCCMCondition, Status: metav1.ConditionTrue}}
}

func drawHCCMVariables(t *rapid.T) map[string]string {
	variables := map[string]string{"HCLOUD_NETWORK": pick(t, "HCLOUD_NETWORK", "", "main", "main", "main")}
	for _, pair := range [][2]string{
		{"algorithm-type", "least_connections"}, {"use-private-ip", "true"}, {"disable-private-ingress", "true"},
		{"uses-proxyprotocol", "true"}, {"health-check-retries", "2"}, {"private-subnet-ip-range", "10.0.1.0/24"},
	} {
		if oneIn(t, 4, pair[0]) && (pair[0] != "use-private-ip" || variables["HCLOUD_NETWORK"] != "") {
			variables[hccmVariables[pair[0]]] = pair[1]
		}
	}
	return variables
}

// hccmChoices has the values that are drawn for each of HCCM's keys. The empty one leaves the key out.
var hccmChoices = map[string][]string{
	"name": {"", "", "", "", "edge", "front"}, "type": {"", "", "lb11", "lb21"}, "algorithm-type": {"", "", "round_robin", "least_connections"},
	"hostname": {"", "", "", "", "lb.example.com"}, "ipv4-rdns": {"", "", "v4.example.com"}, "ipv6-rdns": {"", "", "v6.example.com"},
	"ipv6-disabled": {"", "true"}, "disable-private-ingress": {"", "", "true", "false"}, "disable-public-network": {"", "", "", "true", "false"},
	"use-private-ip": {"", "true", "true", "false"}, "private-ipv4": {"", "", "", "", "10.0.0.7", "10.0.1.7"},
	"private-subnet-ip-range": {"", "", "", "10.0.0.0/24"},
	"protocol":                {"", "tcp", "http", "https", "https", "https"}, "uses-proxyprotocol": {"", "", "true", "false"},
	"certificate-type": {"", "uploaded", "managed", "managed"}, "http-certificates": {"", "uploaded-0", "uploaded-1,9202"},
	"http-managed-certificate-domains": {"h.example.com", "h.example.com", "i.example.com"},
	"http-redirect-http":               {"", "", "", "true", "false"}, "http-sticky-sessions": {"", "true", "false"}, "http-cookie-name": {"", "theirs"},
	"http-cookie-lifetime": {"", "10m"}, "http-timeout-idle": {"", "90s"},
	"health-check-protocol": {"", "", "tcp", "http"}, "health-check-port": {"", "", "", "", "10256"}, "health-check-interval": {"", "", "", "5s", "20s"},
	"health-check-timeout": {"", "", "", "3s"}, "health-check-retries": {"", "", "", "1"}, "health-check-http-domain": {"", "theirs.example.com"},
	"health-check-http-path": {"", "/live"}, "health-check-http-validate-certificate": {"", "true", "false"}, "http-status-codes": {"", "200,204"},
}

func (w *world) annotateForHCCM(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		w.annotate(hccmPrefix+pair[0], pair[1])
	}
}

func (w *world) drawHCCMAnnotations(t *rapid.T, all bool) {
	for _, key := range slices.Sorted(maps.Keys(hccmChoices)) {
		if all || oneIn(t, 3, "redraw") {
			w.annotateForHCCM(key, pick(t, key, hccmChoices[key]...))
		}
	}
}

func isOurs(key string) bool { return strings.HasPrefix(key, "robotlb/") }

// editAsHCCM follows an edit of robotlb's annotations, and takes back all or most of those.
func (w *world) editAsHCCM(t *rapid.T, all bool) {
	w.drawHCCMAnnotations(t, all)
	mixes := oneIn(t, 2, "with robotlb's annotations")
	for _, key := range slices.Sorted(maps.Keys(w.service.Annotations)) {
		if isOurs(key) && (!mixes || oneIn(t, 2, "take back")) {
			delete(w.service.Annotations, key)
		}
	}
	if oneIn(t, 20, "invalid for HCCM") {
		w.annotateForHCCM(pick(t, "which", "uses-proxyprotocol", "use-private-ip", "disable-public-network", "protocol", "health-check-interval"), invalid)
	}
	if !slices.Contains(w.nodes, withoutProviderID) && oneIn(t, 6, "a node without a provider ID") {
		w.nodes = append(w.nodes, withoutProviderID)
	}
}

func (w *world) model() hccmModel {
	m := hccmModel{service: w.service, variables: w.variables}
	for _, c := range w.Certificates() {
		if c.Labels[owner.LabelHCCM] == string(w.service.UID) {
			m.managed = c.ID
		}
	}
	return m
}

// drawServedByHCCM gives the Service settings that HCCM can apply in full to a balancer that has been through earlier ones.
func (w *world) drawServedByHCCM(t *rapid.T) hetznersim.Balancer {
	w.nodes = slices.Concat(robots(0, pick(t, "Robot nodes", 0, 1, 3, 20)), oddNodes[:1], pick(t, "other node", nil, nil, oddNodes[2:3], []*corev1.Node{withoutProviderID}))
	w.drawNodeStates(t)
	for name := range w.states {
		// HCCM has dropped a node that is being deleted by now, and does not know of one that is out of service.
		w.states[name] &^= beingDeleted | outOfService
	}
	w.drawPolicy(t)
	w.annotate("graceful", "")
	w.service.Spec.Ports = servicePorts(30000, portNumbers[pick(t, "first port", 0, 0, 1, 2):][:pick(t, "ports", 1, 1, 2, 5)]...)
	w.theirCertificate = w.addHCCMsCertificate(pick(t, "its domain", "h.example.com", "old.example.com"))

	b := hetznersim.Balancer{Type: "lb11", Algorithm: hetznersim.RoundRobin}
	for range 2 {
		w.drawHCCMAnnotations(t, true)
		w.avoidHCCMsErrors(b)
		b = w.model().balancer(b)
	}
	for _, node := range w.topology().Nodes {
		if target, has := w.model().target(node); has {
			b.Targets = append(b.Targets, target)
		}
	}
	return b
}

func (w *world) addHCCMsCertificate(domain string) int64 {
	c, err := w.AddCertificate(hetznersim.Certificate{
		Name: "ccm-managed-certificate-" + firstUID, Managed: true, Domains: []string{domain}, Labels: map[string]string{owner.LabelHCCM: firstUID},
	})
	w.must(c, err)
	return c.ID
}

func (w *world) avoidHCCMsErrors(b hetznersim.Balancer) {
	m := w.model()
	switch {
	case w.variables["HCLOUD_NETWORK"] == "":
		w.annotateForHCCM("use-private-ip", "", "disable-public-network", "")
	case m.balancer(b).PrivateOnly:
		w.annotateForHCCM("use-private-ip", "true")
	}
	if ports := w.service.Spec.Ports; len(ports) > 1 || ports[0].Port != 443 {
		w.annotateForHCCM("http-redirect-http", "")
	}
	if l := m.balancer(b).Services[0]; l.Protocol == hetznersim.HTTPS && len(l.HTTP.Certificates) == 0 {
		w.annotateForHCCM("http-certificates", "uploaded-0")
	}
}

// The signs by which a balancer shows who made it.
const (
	madeByHCCM       = "made by HCCM"
	labelledByHand   = "made by HCCM and labelled by hand"
	foreignLabels    = "foreign, with labels"
	foreignSelector  = "foreign, with a label selector"
	foreignAndOlder  = "foreign, and older than the Service"
	earlierServices  = "HCCM's for an earlier Service"
	defaultNameOfUID = "a0123456789abcdef0123456789abcde"
)

var hccmOrigins = []string{madeByHCCM, madeByHCCM, labelledByHand, foreignLabels, foreignSelector, foreignAndOlder, earlierServices}

// seedAsHCCM leaves the project and the Service as HCCM would.
func (w *world) seedAsHCCM(from string, b hetznersim.Balancer) {
	b.Name, b.Labels = "edge", map[string]string{owner.LabelHCCM: firstUID}
	switch from {
	case labelledByHand:
		b.Name, b.Labels[foreignLabel] = defaultNameOfUID, "x"
	case foreignLabels:
		b.Labels[foreignLabel] = "x"
	case foreignSelector:
		b.Targets = append(b.Targets, hetznersim.Target{Selector: legacySelector, UsePrivateIP: w.model().is("use-private-ip")})
	case earlierServices:
		b.Labels[owner.LabelHCCM] = "earlier"
	}
	if from == labelledByHand {
		w.annotateForHCCM("name", "")
	} else {
		w.annotateForHCCM("name", b.Name)
	}
	b, err := w.AddBalancer(b)
	w.must(b, err)
	w.t.Logf("seeded (%s): %s", from, summary(b))
	w.mine = b.ID
	if from == foreignAndOlder || from == earlierServices {
		w.service.CreationTimestamp = metav1.NewTime(b.Created.Add(time.Minute))
	}
	if from != madeByHCCM && from != labelledByHand {
		w.foreign = b.ID
	}
	if from == earlierServices {
		w.mine = 0
	}
	w.service.Finalizers, w.service.Status.Conditions = []string{desired.CloudFinalizer}, nil
	w.service.Status.LoadBalancer.Ingress = w.model().ingress(b)
}
