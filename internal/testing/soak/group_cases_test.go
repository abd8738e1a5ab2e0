package soak

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

var (
	web, mail, db = memberKeys[0], memberKeys[2], memberKeys[4]

	inGroup                = fixtures.Annotations(sharedBalancer, "edge")
	withManagedCertificate = fixtures.Annotations("lb-protocol", "https", "lb-certificate-domains", "a.example.com")
	consenting             = fixtures.Annotations(consent, "true")
)

// Each of these cases comes up in only one random history in hundreds, so they are written out. The invariants judge them.
var groupCases = map[string]func(g *groupWorld){
	"a group is founded in place while its create is on its way": func(g *groupWorld) {
		g.add(web, 80)
		g.delayNext(hetznersim.OpCreateBalancer)
		g.submit(member(mail, 25, inGroup))
		g.run(time.Second)
		g.edit(web, inGroup)
	},
	"a port changes hands, and the operator restarts, while another member's closing is on its way": func(g *groupWorld) {
		g.add(web, 80, inGroup)
		g.add(mail, 25, inGroup)
		g.delayNext(hetznersim.OpDeleteService)
		g.vanish(mail)
		g.run(20 * time.Second)
		g.crashOnce(func() bool { return portHolder(g.sim.Balancers()[0], 25) == db })
		g.add(db, 25, inGroup)
	},
	"a member joins while the last one's delete is on its way": func(g *groupWorld) {
		g.add(web, 80, inGroup)
		g.delayNext(hetznersim.OpDeleteBalancer)
		g.deleteService(web)
		g.run(time.Second)
		g.add(mail, 25, inGroup)
	},
	"a port changes hands while a previous process's removal is on its way": func(g *groupWorld) {
		g.add(web, 80, inGroup)
		g.add(mail, 80, inGroup)
		g.add(db, 22, inGroup)
		g.delayNext(hetznersim.OpDeleteService)
		// The operator dies before it can note in the Service's status that the write got no answer.
		g.crashOnce(func() bool { return len(g.delayed) > 0 })
		g.deleteService(web)
		g.run(time.Second)
	},
	"a group is created while a previous process's founding is on its way": func(g *groupWorld) {
		g.add(web, 80)
		g.delayNext(hetznersim.OpUpdateBalancer)
		g.edit(web, inGroup)
		g.crash()
		g.edit(web, without(sharedBalancer))
		g.add(mail, 25, inGroup)
	},
	"a member joins while the only other one's renaming of the group is on its way": func(g *groupWorld) {
		g.add(web, 80, inGroup)
		g.delayNext(hetznersim.OpUpdateBalancer)
		g.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailRequest, Times: 3, Match: func(request hetznersim.Request) bool {
			return request.Write && g.operator.current.key == web && len(g.delayed) > 0
		}})
		g.edit(web, fixtures.Annotations(sharedBalancer, "core"))
		g.add(mail, 25, inGroup)
	},
	"a member is restored while another's removal of its listener is on its way": func(g *groupWorld) {
		g.add(web, 80, inGroup)
		g.add(mail, 25, inGroup)
		g.delayNext(hetznersim.OpDeleteService)
		g.vanish(mail)
		g.run(time.Second)
		g.add(mail, 25, inGroup)
	},
	"a member takes a port while the closing of a stray listener there is on its way": func(g *groupWorld) {
		g.add(web, 80, inGroup)
		nodePort := int(g.services[web].Spec.Ports[0].NodePort)
		g.vanish(web)
		g.delayNext(hetznersim.OpDeleteService)
		g.squat(nodePort, fixtures.Type(corev1.ServiceTypeNodePort))
		g.run(time.Second)
		g.add(mail, 80, inGroup)
	},
	"the last two members go before the cache shows it": func(g *groupWorld) {
		g.add(web, 80, inGroup)
		g.add(mail, 25, inGroup)
		// A resync reads its Service from the API server, and so releases it.
		g.lag[serviceWatch] = 3 * resync
		g.deleteService(mail)
		g.run(resync + time.Minute)
		g.deleteService(web)
		g.run(resync + time.Minute)
	},
	"a member goes just after it has adopted the group's retained balancer": func(g *groupWorld) {
		g.add(web, 80, inGroup, fixtures.Annotations("deletion-policy", "retain"))
		g.deleteService(web)
		g.run(time.Minute)
		g.injectAfter(1, 9, named[hetznersim.Fault]{"a 500", hetznersim.Fault{Kind: hetznersim.FailRequest}}, named[hetznersim.Match]{"labels", hetznersim.Ops(hetznersim.OpUpdateBalancer)})
		g.add(mail, 25, inGroup)
		g.deleteService(mail)
	},
	"a member whose move is refused trades its port for one that has no room": func(g *groupWorld) {
		private := fixtures.Annotations("lb-public-interface", "false", "lb-network", "blue")
		g.add(web, 443, inGroup, private)
		g.add(mail, 25, inGroup, private)
		g.edit(web, without(sharedBalancer), without("lb-public-interface"), consenting)
		g.edit(mail, func(s *corev1.Service) {
			s.Spec.Ports = append(s.Spec.Ports, servicePort(22), servicePort(8080), servicePort(8443), servicePort(9090))
		})
		// The other member takes the free listener while this one waits to see what became of its removal.
		g.sim.Inject(hetznersim.Fault{Kind: hetznersim.DropAnswer, Times: 1, Match: hetznersim.Ops(hetznersim.OpDeleteService)})
		g.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailRequest, Times: 3, Match: func(request hetznersim.Request) bool {
			return request.Write && request.Op != hetznersim.OpDeleteService && g.operator.current.key == web
		}})
		g.edit(web, func(s *corev1.Service) { s.Spec.Ports = []corev1.ServicePort{servicePort(80)} })
	},
	"a Service moves to the same private address in another network": func(g *groupWorld) {
		private := fixtures.Annotations("lb-public-interface", "false", "lb-private-ip", "10.0.0.9")
		g.add(mail, 25, inGroup, private, fixtures.Annotations("lb-network", "green"))
		g.add(web, 80, private, fixtures.Annotations("lb-network", "blue"))
		g.edit(web, inGroup, consenting, fixtures.Annotations("lb-network", "green"))
	},
	"a Service comes back before its balancer's delete is known to be done": func(g *groupWorld) {
		g.add(web, 80, inGroup)
		g.sim.Inject(hetznersim.Fault{Kind: hetznersim.DropAnswer, Times: 1, Match: hetznersim.Ops(hetznersim.OpDeleteBalancer)})
		g.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailRequest, Times: 9, Match: func(hetznersim.Request) bool { return g.tally.changes[string(hetznersim.OpDeleteBalancer)] > 0 }})
		g.edit(web, fixtures.Type(corev1.ServiceTypeNodePort))
		g.run(maxReadAge)
		g.edit(web, fixtures.Type(corev1.ServiceTypeLoadBalancer))
	},
	"a private Service turns public and moves at once": func(g *groupWorld) {
		g.add(mail, 25, inGroup)
		g.add(web, 80, fixtures.Annotations("lb-network", "blue", "lb-public-interface", "false"))
		g.edit(web, inGroup, consenting, fixtures.Annotations("lb-network", "none", "lb-public-interface", "true"))
	},
	"the operator is killed between closing a private member's ports and saying so": func(g *groupWorld) {
		g.add(web, 80, inGroup, fixtures.Annotations("lb-network", "blue"))
		g.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailRequest, Times: 1, Match: hetznersim.Ops(hetznersim.OpDisablePublicInterface)})
		g.crashOnce(func() bool { return len(g.sim.Balancers()[0].Services) == 0 })
		g.edit(web, g.editSourceRanges, fixtures.Annotations("lb-public-interface", "false"))
	},
	"a member that asks for another group is paused while the operator is down": func(g *groupWorld) {
		g.add(web, 80, inGroup)
		g.add(mail, 25, inGroup)
		g.edit(web, fixtures.Annotations(sharedBalancer, "core"))
		g.crash()
		g.editService(web, "is paused", fixtures.Annotations("paused", "true"))
		g.addMachine(false)
		// A new process knows of no balancer until this reconcile has listed them.
		g.start()
		g.reconcile(mail)
	},
	"a Service turns private after its stuck move was sent elsewhere": func(g *groupWorld) {
		toCore := fixtures.Annotations(sharedBalancer, "core")
		g.add(mail, 25, inGroup)
		g.add(db, 25, toCore)
		g.add(web, 80)
		g.edit(web, fixtures.ServicePorts(servicePort(80), servicePort(25)))
		g.edit(web, inGroup, consenting)
		g.edit(web, toCore)
		g.edit(web, fixtures.Annotations("lb-network", "blue", "lb-public-interface", "false"))
	},
	"a private Service turns public just as another Service gets its old nodePort": func(g *groupWorld) {
		g.add(web, 80, fixtures.Annotations("lb-network", "blue", "lb-public-interface", "false"))
		nodePort := int(g.services[web].Spec.Ports[0].NodePort)
		g.crash()
		g.editService(web, "is edited", fixtures.ServicePorts(servicePort(443)))
		g.editService(web, "is edited", goPublic)
		g.squat(nodePort, fixtures.Type(corev1.ServiceTypeNodePort))
		g.start()
		// This comes before the other Service's reconcile, which would close the listener.
		g.reconcile(web)
	},
	"a private member is restored with another network, and another waits for its port": func(g *groupWorld) {
		private := fixtures.Annotations("lb-public-interface", "false", "lb-network", "blue")
		g.add(mail, 25, inGroup, private)
		g.add(web, 80, inGroup, private)
		g.add(db, 80, inGroup, private)
		g.edit(web, fixtures.Annotations("lb-network", "green"))
		g.restore(web)
	},
	"an old target stays for one member, and another's check fails everywhere": func(g *groupWorld) {
		g.checksTakeTime = true
		leaving := g.addMachine(false)
		g.placePod(web, leaving)
		g.add(web, 80, inGroup, func(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal })
		g.add(mail, 25, inGroup, fixtures.Annotations("lb-check-path", missingPath))
		g.run(2 * time.Minute)
		leaving.joined = false
		g.publishMachine(leaving)
	},
	"a member gives up a certificate whose order is on its way": func(g *groupWorld) {
		g.add(mail, 25, inGroup)
		g.add(web, 443, inGroup)
		g.delayNext(hetznersim.OpCreateCertificate)
		g.edit(web, withManagedCertificate)
		g.edit(web, without("lb-protocol", "lb-certificate-domains"))
		g.edit(mail, fixtures.Annotations("lb-retries", "2"))
	},
	"a new process meets a balancer whose create is about to fail": func(g *groupWorld) {
		g.sim.SetSwitches(hetznersim.Switches{ActionDuration: 20 * time.Second})
		g.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailAction, Times: 1, Match: hetznersim.Ops(hetznersim.OpCreateBalancer)})
		g.submit(member(web, 443, inGroup, withManagedCertificate))
		g.run(2 * time.Second)
		g.crash()
		g.run(5 * time.Second)
		g.edit(web, without("lb-protocol", "lb-certificate-domains"))
	},
	"a member goes during a test, and the other's writes fail": func(g *groupWorld) {
		g.checksTakeTime = true
		g.add(web, 80, inGroup)
		g.add(mail, 25, inGroup)
		g.run(time.Minute)
		g.editService(web, "is edited", fixtures.Annotations("lb-check-path", "/up"))
		g.run(time.Second)
		g.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailRequest, Times: 4, Match: func(request hetznersim.Request) bool {
			return request.Write && g.operator.current.key == mail
		}})
		g.deleteService(web)
		g.run(20 * time.Second)
		if b := g.sim.Balancers()[0]; len(b.Services) != 1 {
			g.failf("the balancer has the listeners %v", b.Services)
		}
	},
	"a group is left in place again and again": func(g *groupWorld) {
		for _, k := range []key{web, mail} {
			g.add(k, 80, inGroup)
			g.edit(k, without(sharedBalancer))
		}
		g.add(db, 80, inGroup)
	},
	"a member comes back after its listener has gone": func(g *groupWorld) {
		g.add(web, 80, inGroup)
		g.add(mail, 25, inGroup)
		g.sim.Inject(hetznersim.Fault{Kind: hetznersim.FailRequest, Times: 5, Match: hetznersim.Ops(hetznersim.OpUpdateBalancer)})
		g.edit(web, fixtures.Type(corev1.ServiceTypeNodePort))
		g.run(maxReadAge)
		g.edit(web, fixtures.Type(corev1.ServiceTypeLoadBalancer))
	},
}

func TestRareCasesOfGroups(t *testing.T) {
	for name, script := range groupCases {
		t.Run(name, func(t *testing.T) {
			g := newGroupWorld(newWorld(t.Context(), 0, newMemory(), true))
			g.keys = []key{web, mail, db}
			g.configure(nil)
			g.openProject(0)
			g.addMachine(false)
			g.start()
			script(g)
			g.run(2 * time.Minute)
			if g.checkEnding(); g.err != nil {
				t.Fatalf("%v\n%s", g.err, g.trace)
			}
		})
	}
}

func (g *groupWorld) delayNext(op hetznersim.Op) {
	g.delayBy(time.Minute, 0, 1, named[hetznersim.Match]{string(op), hetznersim.Ops(op)})
}
