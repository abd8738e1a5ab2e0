package soak

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

// Each of these cases comes up in only one random history in thousands, so they are written out. The invariants judge them.
var unsharedCases = map[string]struct {
	replacesHCCM bool
	script       func(w *world)
}{
	"the only port turns off what would end graceful mode": {script: func(w *world) {
		w.placePod(web, w.addMachine(false))
		w.add(web, 80, func(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal })
		w.edit(web, fixtures.Annotations("lb-check-tls", "true", "lb-check-tls"+portSuffix(servicePort(80)), "false"))
	}},
	"a Service that looks new turns private after its Node has stopped showing the target's address": {script: func(w *world) {
		w.add(web, 80)
		w.crash()
		w.stripFinalizer(web)
		w.editService(web, "loses its address", fixtures.Type(corev1.ServiceTypeNodePort))
		w.editService(web, "is a LoadBalancer again", fixtures.Type(corev1.ServiceTypeLoadBalancer))
		w.editService(web, "is edited", fixtures.Annotations("lb-public-interface", "false", "lb-network", "none"))
		editMachine(func(m *machine) { m.noExternalIP = true })(w)
	}},
	"a list omits the Rust robotlb's balancer while its Service has no port and no finalizer": {script: func(w *world) {
		w.crash()
		w.submit(member(web, 80, fixtures.Class("robotlb")))
		b := w.addBalancer(w.defaultName(web), nil)
		w.setIngress(web, b.IPv4.Addr.String())
		w.own[b.ID] = newOwnedBalancer(web, b)
		w.editService(web, "is edited", fixtures.ServicePorts(corev1.ServicePort{Name: "dns", Port: 53, Protocol: corev1.ProtocolUDP}))
		w.omitBalancers()
		w.run(time.Minute)
		w.edit(web, fixtures.ServicePorts(servicePort(80)))
	}},
	"a private balancer is deleted by hand, and one that was handed over has the same address in another network": {script: func(w *world) {
		w.keys = []key{web, mail}
		private := fixtures.Annotations("lb-public-interface", "false", "lb-private-ip", "10.0.0.9")
		w.add(mail, 25, private, fixtures.Annotations("lb-network", "blue"))
		w.must(w.sim.EditBalancer(w.balancersOf(mail)[0].ID, func(b *hetznersim.Balancer) { b.Labels["robotlb/hand-over"] = "1" }))
		w.add(web, 80, private, fixtures.Annotations("lb-network", "green"))
		w.must(w.sim.DeleteBalancer(w.balancersOf(web)[0].ID))
	}},
	"the heir of a private balancer moves it to another network before the previous owner has noticed": {script: func(w *world) {
		w.keys = []key{web, mail}
		w.add(mail, 25, fixtures.Annotations("lb-public-interface", "false", "lb-network", "blue", "balancer", "mail"))
		w.edit(mail, fixtures.WithoutAnnotations("balancer"))
		w.add(web, 80, fixtures.Annotations("lb-public-interface", "false", "lb-network", "green", "lb-subnet", "10.0.1.0/24", "allow-interruption", "true"))
		w.playHandOver(&handOver{from: mail, to: web, calm: true})
	}},
	"the operator restarts while a change to private targets is held back, and the old targets fail too": {script: func(w *world) {
		w.checksTakeTime = true
		w.add(web, 80)
		w.setFirewall(firewall{private: true})
		w.edit(web, fixtures.Annotations("lb-network", "blue"))
		w.run(5 * time.Minute)
		w.setFirewall(firewall{private: true, public: true})
		w.run(10 * time.Minute)
		w.crash()
		w.run(time.Minute)
		w.setFirewall(firewall{private: true})
		if w.run(time.Minute); len(w.balancersOf(web)[0].Targets) < 2 {
			w.failf("the only target that can serve is gone")
		}
	}},
	"a Service turns private while a change to private targets is held back, and the old targets fail too": {script: func(w *world) {
		w.checksTakeTime = true
		w.addMachine(false)
		w.add(web, 80, fixtures.Annotations("lb-retries", "2"))
		w.setFirewall(firewall{private: true})
		w.edit(web, fixtures.Annotations("lb-network", "blue"))
		w.run(5 * time.Minute)
		w.setFirewall(firewall{private: true, public: true})
		w.run(10 * time.Minute)
		w.addMachine(false)
		w.edit(web, fixtures.Annotations("lb-public-interface", "false"))
		if w.run(10 * time.Minute); !w.balancersOf(web)[0].PrivateOnly {
			w.failf("the balancer is still public")
		}
	}},
	"the timeout changes while a check that fails is being tested": {script: func(w *world) {
		w.checksTakeTime = true
		w.add(web, 80)
		w.run(2 * time.Minute)
		w.edit(web, fixtures.Annotations("lb-check-path", missingPath))
		w.edit(web, fixtures.Annotations("lb-timeout", "5"))
	}},
	"the operator is killed while it leaves a Service whose balancer is gone": {replacesHCCM: true, script: func(w *world) {
		w.add(web, 80)
		w.must(w.sim.DeleteBalancer(w.balancersOf(web)[0].ID))
		w.crashOnce(func() bool {
			s := w.services[web]
			return !slices.Contains(s.Finalizers, finalizer) || meta.FindStatusCondition(s.Status.Conditions, hccmCondition) == nil
		})
		w.edit(web, fixtures.Annotations("ignore", "true"))
		w.edit(web, without("ignore"), fixtures.Annotations("lb-algorithm", "round-robin"))
	}},
	"a Service is ignored and replaced during a restart, while its create is on its way": {script: func(w *world) {
		w.delayBy(time.Minute, 0, 1, named[hetznersim.Match]{"creates", hetznersim.Ops(hetznersim.OpCreateBalancer)})
		w.crashOnce(func() bool { return len(w.delayed) > 0 })
		w.add(web, 80)
		w.edit(web, fixtures.Annotations("ignore", "true"))
		w.deleteService(web)
		w.add(web, 80, fixtures.Annotations("balancer", "other"))
	}},
	"a listener arrives after a restart, when the balancer is to be retained": {script: func(w *world) {
		w.add(web, 80, fixtures.Annotations("deletion-policy", "retain"))
		w.delayBy(time.Minute, 0, 1, named[hetznersim.Match]{"listeners", hetznersim.Ops(hetznersim.OpAddService)})
		w.crashOnce(func() bool { return len(w.delayed) > 0 })
		w.edit(web, fixtures.ServicePorts(servicePort(80), servicePort(443)))
		w.deleteService(web)
	}},
	"a reverse DNS name arrives after a restart, when the Service no longer asks for it": {script: func(w *world) {
		w.add(web, 80)
		w.delayBy(time.Minute, 0, 1, named[hetznersim.Match]{"reverse DNS names", hetznersim.Ops(hetznersim.OpChangeDNSPtr)})
		w.crashOnce(func() bool { return len(w.delayed) > 0 })
		w.edit(web, fixtures.Annotations("lb-reverse-dns-ipv4", reverseNames[0]))
		w.edit(web, without("lb-reverse-dns-ipv4"))
	}},
	"a Service is deleted while a target is still being added to another tool's empty balancer": {replacesHCCM: true, script: func(w *world) {
		s := w.modelOf(w.submitToHCCM(web, true))
		b := s.balancerOfHCCM(nil)
		b.Labels["provisioner"], b.Services, b.Targets = "terraform", nil, nil
		b, err := w.sim.AddBalancer(b)
		w.must(err)
		h := newOwnedBalancer(web, b)
		w.own[b.ID], h.unproven, h.foreign = h, true, true
		w.inherited = append(w.inherited, &inheritance{service: s.Service, balancer: b, disturbed: true})
		w.sim.Inject(hetznersim.Fault{Kind: hetznersim.StickAction, Times: 1})
		w.run(20 * time.Second)
		w.crash()
		w.deleteService(web)
		w.run(20 * time.Second)
		w.sim.ReleaseActions()
	}},
	"a balancer stays in a network that nothing names, and keeps its private targets": {replacesHCCM: true, script: func(w *world) {
		w.checksTakeTime = true
		w.add(web, 80, fixtures.Annotations("lb-network", "blue", "lb-private-targets", "true"))
		// A healthy target would stay for that reason alone.
		w.setFirewall(firewall{private: true})
		w.edit(web, without("lb-network"))
	}},
}

func TestRareCases(t *testing.T) {
	for name, c := range unsharedCases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t.Context(), 0, newMemory(), true)
			var environment []string
			if w.keys, w.setup.replacesHCCM = []key{web}, c.replacesHCCM; c.replacesHCCM {
				w.hccmKeys, environment = w.keys, w.chooseHCCMSetup()
			}
			w.configure(environment)
			w.openProject(0)
			w.addMachine(false)
			w.start()
			c.script(w)
			if w.converge(); w.err != nil {
				t.Fatalf("%v\n%s", w.err, w.trace)
			}
		})
	}
}

func member(k key, port int32, options ...fixtures.ServiceOption) *corev1.Service {
	return fixtures.Service(k.Namespace, k.Name, append(options, fixtures.ServicePorts(servicePort(port)))...)
}

// add and edit give the operator time to act, but less than a delayed write takes.
func (w *world) add(k key, port int32, options ...fixtures.ServiceOption) {
	w.submit(member(k, port, options...))
	w.run(20 * time.Second)
}

func (w *world) edit(k key, edits ...fixtures.ServiceOption) {
	w.editService(k, "is edited", func(s *corev1.Service) {
		for _, edit := range edits {
			edit(s)
		}
	})
	w.run(3 * time.Second)
}

// crashOnce kills the operator before its first request after the state is reached.
func (w *world) crashOnce(reached func() bool) {
	if reached() {
		w.crash()
	} else {
		w.interruptions = append(w.interruptions, &interruption{0, func() { w.crashOnce(reached) }})
	}
}
