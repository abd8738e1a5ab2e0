package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hccmclusters"
	"robotlb/internal/testing/hetznersim"
)

// leftByHCCM is a Service that no recording has, and how HCCM's work on it differs from that on a plain one.
type leftByHCCM struct {
	service  []fixtures.ServiceOption
	balancer func(*hetznersim.Balancer)
	status   func([]corev1.LoadBalancerIngress) []corev1.LoadBalancerIngress
	// warning is the only one that the takeover may raise.
	warning notice.Reason
}

// install adds the Service and its balancer to the recording Defaults.
func (c leftByHCCM) install(w *recordedWorld, name string) *service {
	w.t.Helper()
	s := w.create(name, append(c.service, fixtures.Finalizers(cloudFinalizer))...)
	b := hetznersim.Balancer{
		Name: s.hccmDefaultName(), Labels: map[string]string{hccmLabel: string(s.uid)}, Location: "fsn1", Algorithm: hetznersim.RoundRobin,
		Network: hccmclusters.NetworkID, Targets: serverTargets(false, vm0, vm1, vm2),
	}
	for _, port := range s.get().Spec.Ports {
		if port.Protocol == corev1.ProtocolTCP {
			b.Services = append(b.Services, hetznersim.Service{
				Protocol: hetznersim.TCP, ListenPort: int(port.Port), DestinationPort: int(port.NodePort),
				HealthCheck: hetznersim.HealthCheck{Protocol: hetznersim.TCP, Port: int(port.NodePort), Interval: 15, Timeout: 10, Retries: 3},
			})
		}
	}
	if c.balancer != nil {
		c.balancer(&b)
	}
	s.editStatus(fixtures.Ingress(allAddresses(w.seed(b))...), func(s *corev1.Service) {
		if c.status != nil {
			s.Status.LoadBalancer.Ingress = c.status(s.Status.LoadBalancer.Ingress)
		}
	})
	return s
}

// wantQuietTakeover takes all the Services over in one world, which is much quicker than a world for each.
func (w *recordedWorld) wantQuietTakeover(cases map[string]leftByHCCM, settings ...string) {
	w.t.Helper()
	before := map[*service]*corev1.Service{}
	for name, c := range cases {
		s := c.install(w, name)
		before[s] = s.get()
	}
	w.wantOnlyLabelWrites(func() {
		w.replace(settings...)
		w.wait(resync)
	})
	for s, was := range before {
		if warning := cases[was.Name].warning; warning.Degrades() {
			s.wantCondition(warning)
		} else {
			s.wantReplaced()
		}
		equal(w.t, "status.loadBalancer of "+was.Name, s.get().Status.LoadBalancer, was.Status.LoadBalancer)
		if warning := cases[was.Name].warning; warning != "" {
			s.wantEvent(warning)
		}
		equal(w.t, "other warnings of "+was.Name, slices.DeleteFunc(s.events(), func(e event) bool {
			return e.Type == corev1.EventTypeNormal || e.Reason == cases[was.Name].warning
		}), nil)
	}
}

func speaking(protocol hetznersim.Protocol, certificates ...int64) func(*hetznersim.Balancer) {
	return func(b *hetznersim.Balancer) {
		for i := range b.Services {
			b.Services[i].Protocol, b.Services[i].HTTP = protocol, &hetznersim.ServiceHTTP{Certificates: certificates}
		}
	}
}

func allProxied(ingress []corev1.LoadBalancerIngress) []corev1.LoadBalancerIngress {
	for i := range ingress {
		ingress[i].IPMode = new(viaProxy)
	}
	return ingress
}

func TestReplaceTakesOverUnusualListenersQuietly(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults)
	shop, blog := w.uploadCertificate("shop"), w.uploadCertificate("blog")
	proxied := func(b *hetznersim.Balancer) { b.Services[0].ProxyProtocol = true }
	w.wantQuietTakeover(map[string]leftByHCCM{
		"udp-port": {service: edits(fixtures.AddPort("dns", 53, corev1.ProtocolUDP)), warning: notice.PortSkipped},
		"https-on-every-port": {
			service:  edits(fixtures.Ports(80, 443, 8443), hccm("protocol", "HTTPS", "http-certificates", "shop,"+idText(blog))),
			balancer: speaking(hetznersim.HTTPS, shop, blog),
		},
		"redirect": {
			service: edits(fixtures.Ports(443), hccm("protocol", "https", "http-certificates", "shop", "http-redirect-http", "true")),
			balancer: func(b *hetznersim.Balancer) {
				speaking(hetznersim.HTTPS, shop)(b)
				b.Services[0].HTTP.RedirectHTTP = true
			},
		},
		"https-with-an-http-check": {
			service: edits(fixtures.Ports(443), hccm("protocol", "https", "http-certificates", "shop", "health-check-protocol", "http")),
			balancer: func(b *hetznersim.Balancer) {
				speaking(hetznersim.HTTPS, shop)(b)
				b.Services[0].HealthCheck.Protocol = hetznersim.HTTP
			},
		},
		"http-options-on-tcp":  {service: edits(hccm("http-sticky-sessions", "true", "http-cookie-name", "shop", "http-redirect-http", "true"))},
		"certificates-on-tcp":  {service: edits(fixtures.Ports(443), hccm("http-certificates", "shop"))},
		"domains-not-managed":  {service: edits(fixtures.Ports(443), hccm("certificate-type", "Managed", "http-managed-certificate-domains", "example.com"))},
		"path-for-a-tcp-check": {service: edits(hccm("health-check-interval", "15s", "health-check-http-path", "/up"))},
		"check-port-of-the-service": {
			service:  edits(hccm("health-check-port", "80")),
			balancer: func(b *hetznersim.Balancer) { b.Services[0].HealthCheck.Port = 80 },
		},
		"proxy-under-local":   {service: edits(fixtures.Local, hccm("uses-proxyprotocol", "true")), balancer: proxied, status: allProxied},
		"proxy-was-annotated": {balancer: proxied},
	})
}

func TestReplaceTakesOverUnusualBalancersQuietly(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults)
	mail := w.addPrimaryIP(hetznersim.PrimaryIP{Name: "mail", Location: "fsn1"})
	privateOnly := func(b *hetznersim.Balancer) { b.PrivateOnly, b.Targets = true, serverTargets(true, vm0, vm1, vm2) }
	w.wantQuietTakeover(map[string]leftByHCCM{
		"location-changed-since": {service: edits(hccm("location", "hel1"))},
		"variable-changed-since": {balancer: func(b *hetznersim.Balancer) { b.Location = "nbg1" }},
		"zone":                   {service: edits(hccm("location", "", "network-zone", "eu-central"))},
		"subnet-changed-since":   {service: edits(hccm("private-subnet-ip-range", "10.0.3.0/24"))},
		"primary-ip-asked-since": {service: edits(hccm("public-net-ipv4", idText(mail.ID)))},
		"primary-ip": {
			service:  edits(hccm("public-net-ipv4", idText(mail.ID))),
			balancer: func(b *hetznersim.Balancer) { b.IPv4.PrimaryIP = mail.ID },
		},
		"empty-selector":  {service: edits(hccm("node-selector", ""))},
		"keys-never-read": {service: edits(hccm("id", "1", "ipv4", "192.0.2.1"))},
		"unknown-key":     {service: edits(hccm("algorithm", "least_connections")), warning: notice.ForeignAnnotation},
		"source-ranges":   {service: edits(fixtures.SourceRanges("198.51.100.0/24")), warning: notice.SourceRangesNotEnforced},
		"protected":       {balancer: func(b *hetznersim.Balancer) { b.Protected = true }},
		"label-and-selector-added-by-hand": {balancer: func(b *hetznersim.Balancer) {
			b.Labels["team"], b.Targets = "x", append(b.Targets, hetznersim.Target{Selector: "role=web"})
		}},
		"private-and-unpublished": {
			service:  edits(hccm("disable-public-network", "true", "use-private-ip", "true", "disable-private-ingress", "true")),
			balancer: privateOnly,
			status:   func([]corev1.LoadBalancerIngress) []corev1.LoadBalancerIngress { return nil },
		},
		"private-was-annotated": {
			service:  edits(hccm("use-private-ip", "true")),
			balancer: privateOnly,
			status:   func(all []corev1.LoadBalancerIngress) []corev1.LoadBalancerIngress { return all[2:] },
		},
	})
}

func TestReplaceTakesOverWithTheNodesThatHCCMChose(t *testing.T) {
	cluster := loadRecording(t, hccmclusters.Defaults)
	cluster.KeepServices()
	fixtures.Cordoned(&cluster.Nodes[0])
	fixtures.NotReady(&cluster.Nodes[1])
	fixtures.Label(corev1.LabelNodeExcludeBalancers, "")(&cluster.Nodes[2])
	w := installRecording(t, cluster)
	w.addNode(1)

	chosen := func(b *hetznersim.Balancer) { b.Targets = serverTargets(false, vm0, vm1) }
	w.wantQuietTakeover(map[string]leftByHCCM{
		"cluster":            {balancer: chosen, warning: notice.NodeWithoutAddress},
		"local-without-pods": {service: edits(fixtures.Local), balancer: chosen, warning: notice.NodeWithoutAddress},
	})
}

func TestReplaceTakesOverRegardlessOfRobotlbsDefaults(t *testing.T) {
	w := newRecordedWorld(t, hccmclusters.Defaults)
	w.wantQuietTakeover(map[string]leftByHCCM{"cluster": {}, "local": {service: edits(fixtures.Local)}},
		onNetwork, "ROBOTLB_DEFAULT_LB_TYPE=lb21", "ROBOTLB_DEFAULT_LB_LOCATION=nbg1", "ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE=false",
		"ROBOTLB_DEFAULT_LB_PROXY_MODE_ENABLED=true", "ROBOTLB_DEFAULT_LB_INTERVAL=20", "ROBOTLB_DEFAULT_IP_MODE=Proxy",
		"ROBOTLB_DEFAULT_GRACEFUL=true", "ROBOTLB_DEFAULT_LB_DELETE_PROTECTION=true",
	)
}
