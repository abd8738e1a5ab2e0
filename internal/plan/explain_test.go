package plan_test

import (
	"slices"
	"strings"
	"testing"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
)

func TestExplainCheck(t *testing.T) {
	const firewall, vSwitch, proxy, kubeProxy, answer = "firewall", "vSwitch", "PROXY header", "healthCheckNodePort", "the answer is not"
	b := &balancer.Balancer{IPv4: balancer.PublicAddress{IP: addr("192.0.2.9")}, IPv6: balancer.PublicAddress{IP: addr("2001:db8::9")}, PrivateIP: addr("10.0.0.9")}
	type targets = []balancer.Target
	public, private, ipv6 := balancer.Target{IP: addr("198.51.100.1")}, balancer.Target{IP: addr("10.1.0.1")}, balancer.Target{IP: addr("2001:db8:1::1")}
	tcp := balancer.HealthCheck{Protocol: balancer.TCP, Port: 30443}
	http := func(port int, path string) balancer.HealthCheck {
		return balancer.HealthCheck{Protocol: balancer.HTTP, Port: port, HTTP: balancer.HTTPCheck{Path: path}}
	}
	for name, c := range map[string]struct {
		b       *balancer.Balancer
		check   balancer.HealthCheck
		proxy   bool
		targets targets
		says    string
		causes  []string
	}{
		"public targets":        {b, tcp, false, targets{public, {Server: 1}}, "TCP port 30443 of the nodes from 192.0.2.9.", nil},
		"IPv6 targets":          {b, tcp, false, targets{ipv6}, "from 2001:db8::9.", nil},
		"private targets":       {b, tcp, false, targets{private}, "from 10.0.0.9.", []string{vSwitch}},
		"private cloud servers": {b, tcp, false, targets{{Server: 1, UsePrivateIP: true}}, "from 10.0.0.9.", nil},
		"both kinds":            {b, tcp, false, targets{public, private, public}, "from 10.0.0.9 and 192.0.2.9.", []string{vSwitch}},
		"no address yet":        {&balancer.Balancer{}, tcp, false, targets{public}, "from the balancer's address.", nil},
		"a custom HTTP check":   {b, http(30443, "/ready"), false, targets{public}, "/ready on HTTP port 30443", []string{answer}},
		"healthCheckNodePort":   {b, http(healthCheckNodePort, "/healthz"), false, targets{public}, "/healthz on HTTP port 32000", []string{kubeProxy}},
		"PROXY on the nodePort": {b, tcp, true, targets{public}, "TCP port 30443", nil},
		"PROXY on another port": {b, http(healthCheckNodePort, "/healthz"), true, targets{public}, "port 32000", []string{proxy, kubeProxy}},
	} {
		got := plan.ExplainCheck(c.b, balancer.Listener{Port: 443, NodePort: 30443, ProxyProtocol: c.proxy, Check: c.check}, c.targets, healthCheckNodePort)
		var causes []string
		for _, cause := range []string{vSwitch, proxy, kubeProxy, answer} {
			if strings.Contains(got, cause) {
				causes = append(causes, cause)
			}
		}
		if !strings.Contains(got, c.says) || !strings.Contains(got, firewall) || !strings.Contains(got, "no Pod is ready") || !slices.Equal(causes, c.causes) {
			t.Errorf("%s: want %q and the causes %q in: %s", name, c.says, c.causes, got)
		}
	}
}

func TestExplainCheckNamesTheSetUpThatBreaksEachCheck(t *testing.T) {
	const list, k3s, host, nftables = "lists single nodePorts", "healthz-bind-address=0.0.0.0", "robotlb/lb-check-host", "--nodeport-addresses"
	check := func(protocol balancer.Protocol, port int, host string) balancer.HealthCheck {
		return balancer.HealthCheck{Protocol: protocol, Port: port, HTTP: balancer.HTTPCheck{Host: host}}
	}
	for name, c := range map[string]struct {
		check balancer.HealthCheck
		want  []string
	}{
		"healthCheckNodePort":  {check(balancer.HTTP, healthCheckNodePort, ""), []string{list, nftables}},
		"kube-proxy's port":    {check(balancer.HTTP, balancer.KubeProxyPort, ""), []string{k3s}},
		"nodePort":             {check(balancer.TCP, 30443, ""), []string{nftables}},
		"nodePort, no host":    {check(balancer.HTTP, 30443, ""), []string{host, nftables}},
		"Istio's port":         {check(balancer.HTTP, 15021, ""), []string{host}},
		"Istio's, with a host": {check(balancer.HTTP, 15021, "example.com"), nil},
	} {
		text := plan.ExplainCheck(&balancer.Balancer{}, balancer.Listener{NodePort: 30443, Check: c.check}, nil, healthCheckNodePort)
		if got := slices.DeleteFunc([]string{list, k3s, host, nftables}, func(cause string) bool { return !strings.Contains(text, cause) }); !slices.Equal(got, c.want) {
			t.Errorf("%s: want %q in: %s", name, c.want, text)
		}
	}
}
