package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"robotlb/internal/testing/fixtures"
)

// pick draws evenly, where rapid's own generators favour the first and the last.
func pick[T any](t *rapid.T, label string, options ...T) T {
	bits := rapid.Custom(func(t *rapid.T) int {
		n := 0
		for range 7 {
			if n *= 2; rapid.Bool().Draw(t, "bit") {
				n++
			}
		}
		return n * len(options) >> 7
	})
	return options[bits.Draw(t, label)]
}

func oneIn(t *rapid.T, n int, label string) bool {
	return pick(t, label, append(make([]bool, n-1), true)...)
}

var portNumbers = []int32{443, 80, 8443, 1001, 1002, 1003, 1004, 1005, 1006, 1007, 1008, 1009, 1010, 1011, 1012, 1013, 1014, 1015, 1016, 1017, 1018}

func servicePorts(nodePortBase int32, numbers ...int32) []corev1.ServicePort {
	var ports []corev1.ServicePort
	for _, number := range numbers {
		ports = append(ports, corev1.ServicePort{Port: number, NodePort: nodePortBase + number%1000 + number/1000})
	}
	return ports
}

// annotate sets robotlb/ annotations from pairs of name and value; an empty value removes one.
func (w *world) annotate(pairs ...string) {
	fixtures.Annotations(pairs...)(w.service)
	maps.DeleteFunc(w.service.Annotations, func(_, value string) bool { return value == "" })
}

// edit redraws some aspects of the Service and its nodes. Leaving the others
// alone is what makes changes like "the same nodes in another network" likely.
func (w *world) edit(t *rapid.T, all bool) {
	for _, redraw := range []func(*rapid.T){
		w.drawNodes, w.drawNodeStates, w.drawPolicy, w.drawSurroundings, w.drawNetwork, w.drawPorts, w.drawTLS, w.drawHTTP, w.drawType, w.drawAddresses, w.drawRest,
	} {
		if all || oneIn(t, 2, "redraw") {
			redraw(t)
		}
	}
	w.drawInvalid(t)
	if w.asHCCM {
		w.editAsHCCM(t, all)
	}
	if w.redrawsLimits && (w.allowed == nil || oneIn(t, 2, "another rule")) {
		w.drawLimits(t)
	}
}

func (w *world) drawNodes(t *rapid.T) {
	w.nodes = robots(pick(t, "first node", 0, 0, 0, 1, 3, 30), pick(t, "nodes", 1, 0, 0, 2, 3, 3, 24, 25, 26, 29))
	for range pick(t, "odd nodes", 0, 0, 1, 1, 2, 5) {
		if odd := pick(t, "odd node", append(oddNodes[:3:3], oddNodes...)...); !slices.Contains(w.nodes, odd) {
			w.nodes = append(w.nodes, odd)
		}
	}
}

func (w *world) drawNetwork(t *rapid.T) {
	network := pick(t, "network", "", "", "", "main", "main", "main", "main", "twin", "twin", "9002", "narrow", "cloud")
	if oneIn(t, 20, "bad network") {
		network = pick(t, "which", "missing", "far")
	}
	w.annotate("lb-network", network, "lb-private-ip", "", "lb-subnet", "", "lb-public-interface", "", "lb-private-targets", "",
		"allow-interruption", pick(t, "allow interruption", "", "", "true"))
	if network == "" {
		w.annotate("lb-public-interface", pick(t, "public", "", "", "", "true", "true", "true", "true", "false"))
		return
	}
	w.annotate("lb-public-interface", pick(t, "public", "", "true", "false"))
	if !w.saysPrivate() || oneIn(t, 4, "a contradiction") {
		w.annotate("lb-private-targets", pick(t, "private targets", "", "", "true", "false"))
	}
	switch pick(t, "placement", "", "", "", "address", "subnet") {
	case "address":
		w.annotate("lb-private-ip", pick(t, "private IP", "10.0.0.7", "10.0.0.7", "10.0.0.7", "10.0.1.7", "10.0.1.7", "10.0.1.7",
			takenPrivateIP, "10.0.0.101", "10.0.0.1", "10.0.0.255", "10.1.0.99"))
	case "subnet":
		w.annotate("lb-subnet", pick(t, "subnet", "10.0.1.0/24", "10.0.1.0/24", "10.0.1.0/24", "10.0.0.0/24", "10.0.0.0/24", "10.1.0.0/16"))
	}
}

func (w *world) drawPorts(t *rapid.T) {
	numbers := portNumbers[pick(t, "first port", 0, 0, 0, 1, 2, 4):][:pick(t, "ports", 1, 1, 1, 2, 2, 3, 3, 5, 5, 6, 7, 16, 0)]
	if oneIn(t, 2, "without port 80") {
		numbers = slices.DeleteFunc(slices.Clone(numbers), func(n int32) bool { return n == 80 && len(numbers) > 1 })
	}
	w.service.Spec.Ports = servicePorts(pick[int32](t, "nodePorts", 30000, 31000), numbers...)
	w.drawRedirect(t)
}

func (w *world) drawRedirect(t *rapid.T) {
	free := !slices.ContainsFunc(w.service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == 80 })
	w.annotate("lb-redirect-http", fmt.Sprint(free && oneIn(t, 2, "redirect")), "lb-redirect-http.443", pick(t, "redirect of 443", "", "", "false"))
}

func (w *world) drawTLS(t *rapid.T) {
	protocol, of443 := pick(t, "protocol", "", "", "http", "https", "https"), pick(t, "protocol of 443", "", "", "", "https", "https", "https", "none")
	domains := pick(t, "domains", "", "", "", "a.example.com", "a.example.com", "b.example.com,*.example.com", "b.example.com,*.example.com", "not.delegated.test")
	var names []string
	if domains == "" || oneIn(t, 4, "both kinds") {
		first := pick(t, "first certificate", 0, 1, 6)
		for i := range pick(t, "certificates", 1, 1, 1, 2, 6, 6, 10, 10, 11) {
			names = append(names, fmt.Sprint("uploaded-", (first+i)%uploadedCertificates))
		}
		if oneIn(t, 8, "missing certificate") {
			names[0] = "missing"
		}
	}
	w.annotate("lb-protocol", protocol, "lb-protocol.443", of443, "lb-certificates", strings.Join(names, ","), "lb-certificate-domains", domains,
		"lb-certificate-domains.8443", pick(t, "domains of 8443", "", "", "c.example.com"))
	w.drawRedirect(t)
}

func (w *world) drawHTTP(t *rapid.T) {
	w.annotate("lb-proxy-mode", pick(t, "proxy", "", "true"), "lb-proxy-mode.443", pick(t, "proxy of 443", "", "false"))
	for _, group := range [][]string{
		{"lb-sticky-sessions", "true", "lb-cookie-name", "route", "lb-cookie-lifetime", "1h", "lb-idle-timeout", "120"},
		{"lb-check-interval", "5", "lb-retries", "1", "lb-check-port.443", "10256"},
		{"lb-check-path", pick(t, "path", "/ready", "/healthz"), "lb-check-status-codes", "4??,200"},
		{"lb-check-host", "web.example.com", "lb-check-response", "ok", "lb-check-tls", "true"},
	} {
		on := oneIn(t, 3, group[0])
		for pair := range slices.Chunk(group, 2) {
			if w.annotate(pair...); !on {
				w.annotate(pair[0], "")
			}
		}
	}
}

func (w *world) drawType(t *rapid.T) {
	size := pick(t, "type", "", "", "", "lb21", "auto")
	if oneIn(t, 20, "bad type") {
		size = "lb99"
	}
	w.annotate("balancer-type", size, "lb-algorithm", pick(t, "algorithm", "", "round-robin"))
}

func (w *world) drawAddresses(t *rapid.T) {
	w.annotate("lb-reverse-dns", pick(t, "reverse DNS", "", "", "lb.example.com", "edge.example.com"), "lb-location", "", "lb-network-zone", "", "lb-primary-ip", "")
	w.annotate("lb-reverse-dns-ipv4", pick(t, "of IPv4", "", "", "", "v4.example.com", "lb.example.com"),
		"lb-reverse-dns-ipv6", pick(t, "of IPv6", "", "", "", "v6.example.com", "lb.example.com"))
	if oneIn(t, 4, "place") {
		w.annotate(pick(t, "where", []string{"lb-location", "fsn1"}, []string{"lb-location", "hel1"}, []string{"lb-network-zone", "eu-central"},
			[]string{"lb-location", "fsn1"}, []string{"lb-location", "ngb1"}, []string{"lb-network-zone", "moon"})...)
	}
	if !w.saysPrivate() && oneIn(t, 4, "Primary IP") {
		w.annotate("lb-primary-ip", pick(t, "which", "spare", "100.65.0.1,9302", "2001:db8:ffff::/64", "elsewhere", "spare,elsewhere", "fleeting", "blocked", "missing"))
	}
}

func (w *world) drawRest(t *rapid.T) {
	w.annotate("lb-labels", pick(t, "labels", "", "", "env=prod", "env=test,example.com/tier="),
		"lb-delete-protection", pick(t, "protection", "", "", "", "", "", "true", "false"),
		"ignore-source-ranges", pick(t, "ignore source ranges", "", "", "true"), "lb-internal", "")
	if oneIn(t, 10, "wish for privacy") {
		w.annotate("lb-internal", "true")
	}
	w.service.Spec.LoadBalancerSourceRanges = nil
	if oneIn(t, 6, "source ranges") {
		w.service.Spec.LoadBalancerSourceRanges = []string{pick(t, "range", narrowRange, wideRange)}
	}
}
