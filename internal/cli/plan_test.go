package cli

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestExitCodes(t *testing.T) {
	w := newWorld(t)
	w.run("plan", "--detailed-exitcode").expect(t, exitOK, "no Service for robotlb")
	w.addService("web", fixtures.Annotations("lb-retires", "3"))
	w.run("plan").expect(t, exitOK, "shop/web: create", "warning UnknownAnnotation", "1 to create, 1 warning.")
	w.run("plan", "--detailed-exitcode").expect(t, exitChanges)
	w.addService("bad", fixtures.Annotations("lb-retries", "many"))
	w.run("plan").expect(t, exitError, "shop/bad: error", "error InvalidAnnotation", "shop/web: create")
	w.run("plan", "--detailed-exitcode").expect(t, exitError)
	w.run("status").expect(t, exitOK, "InvalidAnnotation")
}

func TestScope(t *testing.T) {
	w := newWorld(t)
	w.addService("web")
	w.addService("blog", fixtures.Namespace("default"))
	w.addService("theirs", fixtures.Class("metallb"))
	for _, command := range []string{"plan", "status"} {
		w.run(command).expect(t, exitOK, "default/blog", "shop/web").lacks(t, "theirs", "kubernetes")
		w.run(command, "-n", "shop").expect(t, exitOK, "shop/web").lacks(t, "blog")
		w.run(command, "--load-balancer-class", "metallb", "--require-class").expect(t, exitOK, "shop/theirs").lacks(t, "web")
	}
}

func TestRequestsDoNotGrowWithServices(t *testing.T) {
	w := newWorld(t)
	w.addNetwork(hetznersim.RobotNetwork("robot"))
	w.env = append(w.env, "ROBOTLB_DEFAULT_NETWORK=robot")
	const services = pageSize + 1
	for i := range services {
		w.addService(fmt.Sprintf("web-%d", i))
	}
	// One list each of balancers, networks, types and locations.
	const lists = 4
	if created := w.plan().Summary.Create; created != services || w.sim.Count() != lists {
		t.Errorf("want %d to create at %d requests, got %d at %v", services, lists, created, w.sim.Counts())
	}
	w.sim.ResetRequests()
	if rows := len(w.status().Services); rows != services || w.sim.Count() != lists {
		t.Errorf("want %d rows at %d requests, got %d at %v", services, lists, rows, w.sim.Counts())
	}
}

func TestTwoServicesWantTheSameThing(t *testing.T) {
	tests := map[string]struct {
		arrange func(*world)
		want    string
	}{
		"name": {func(w *world) {
			w.addService("a", fixtures.Annotations("balancer", "front"))
			w.addService("b", fixtures.Annotations("balancer", "front"))
		}, `BalancerConflict: Service shop/a would take the name "front" too`},
		"private address": {func(w *world) {
			w.addNetwork(hetznersim.RobotNetwork("robot"))
			w.addService("a", fixtures.Annotations("lb-network", "robot", "lb-private-ip", "10.0.0.9"))
			w.addService("b", fixtures.Annotations("lb-network", "robot", "lb-private-ip", "10.0.0.9"))
		}, `NetworkUnusable: Service shop/a would take address 10.0.0.9 in network "robot" too`},
		"Primary IP": {func(w *world) {
			_, err := w.sim.AddPrimaryIP(hetznersim.PrimaryIP{Name: "front", Addr: netip.MustParseAddr("192.0.2.7"), Labels: map[string]string{"pool": "lb"}})
			w.must(err)
			w.env = append(w.env, "ROBOTLB_PRIMARY_IP_SELECTOR=pool=lb")
			w.addService("a", fixtures.Annotations("lb-primary-ip", "front"))
			w.addService("b", fixtures.Annotations("lb-primary-ip", "192.0.2.7"))
		}, "PrimaryIPUnavailable: Service shop/a would take Primary IP 192.0.2.7 too"},
		"balancer that they shared under the Rust robotlb": {func(w *world) {
			front := w.addBalancer(hetznersim.Balancer{Name: "front"})
			w.publish(w.addService("a", fixtures.Annotations("balancer", "front")), front)
			w.publish(w.addService("b", fixtures.Annotations("balancer", "front")), front)
		}, "which belongs to Service shop/a"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			test.arrange(w)
			w.run("plan").expect(t, exitError, "shop/b: error", test.want).lacks(t, "shop/a: error", "ID 0")
		})
	}
}

func TestANameIsFreeOnceItsBalancerIsDeleted(t *testing.T) {
	w := newWorld(t)
	old := w.addService("old", fixtures.Finalizers(desired.Finalizer))
	w.addBalancer(hetznersim.Balancer{Name: "front", Labels: owner.Claimed(owner.Record{Owner: w.owner("shop", "old", old.UID)})})
	w.addService("new", fixtures.Annotations("balancer", "front"))
	w.run("plan").expect(t, exitError, "BalancerConflict")
	w.must(w.admin.Delete(t.Context(), old))
	w.run("plan").expect(t, exitOK, "shop/new: create", "shop/old: delete")
}

func TestNewManifestShowsNothingMadeUp(t *testing.T) {
	w := newWorld(t)
	plan := func(text string) result {
		w.stdin = text
		return w.run("plan", "-f", "-")
	}
	plan(webManifest("", onePort)).expect(t, exitOK, "default/web: create", "listener tcp 80 -> <not allocated yet>", "target 198.51.100.1")
	plan(webManifest("", onePort+", allocateLoadBalancerNodePorts: false")).expect(t, exitOK, "NoUsablePort").lacks(t, "create")
	plan(webManifest(`robotlb/graceful: "false"`, onePort+", externalTrafficPolicy: Local")).expect(t, exitOK, "known once the Service is applied").lacks(t, "NoTargets", "198.51.100")
	plan(webManifest("", onePort+", externalTrafficPolicy: Local, ipFamilies: [IPv6]")).lacks(t, "no ready Pod")
	plan(webManifest("robotlb/node-selector: pool=none", onePort+", externalTrafficPolicy: Local")).expect(t, exitOK, "0 of 2 Kubernetes Nodes match")

	w.addBalancer(hetznersim.Balancer{Name: "front"})
	saved := strings.Replace(webManifest("robotlb/balancer: front", onePort), "name: web", "name: web\n  uid: of-another-cluster", 1)
	plan(saved).expect(t, exitError, "robotlb adopt default/web --balancer").lacks(t, "of-another-cluster")

	elsewhere := owner.Owner{Cluster: owner.Cluster{ID: "elsewhere"}, Namespace: "default", Name: "web", UID: "theirs"}
	w.addBalancer(hetznersim.Balancer{Name: "web.default", Labels: owner.Claimed(owner.Record{Owner: elsewhere})})
	plan(webManifest("", onePort)).expect(t, exitOK, `create balancer "web.default-<suffix>"`, `is named "web.default-<suffix>"`)

	plan(webManifest("", onePort)+"---\n"+webManifest("", onePort)).expect(t, exitError, "document 2 (line 8): Service default/web is in standard input, document 1")
}

func TestWrongSetupIsNamedByBothCommands(t *testing.T) {
	withoutVSwitch := hetznersim.RobotNetwork("robot")
	withoutVSwitch.Subnets = withoutVSwitch.Subnets[:1]
	tests := map[string]struct {
		network  hetznersim.Network
		settings []string
		node     [2]string
		planExit int
		want     []string
	}{
		"no such network": {
			settings: []string{"ROBOTLB_DEFAULT_NETWORK=robto"}, planExit: exitError,
			want: []string{`NetworkNotFound: The token's project has no network "robto"`, "ROBOTLB_DEFAULT_NETWORK"},
		},
		"no vSwitch subnet": {
			network: withoutVSwitch, settings: []string{"ROBOTLB_DEFAULT_NETWORK=robot"},
			want: []string{"has no vSwitch subnet; add a subnet of type vswitch"},
		},
		"node outside it": {
			settings: []string{"ROBOTLB_DEFAULT_NETWORK=robot"}, node: [2]string{"192.168.0.3", ""},
			want: []string{"odd (192.168.0.3)", "outside the vSwitch subnet [10.1.0.0/16]", "give a Robot node an address in it"},
		},
		"node without an InternalIP": {
			settings: []string{"ROBOTLB_DEFAULT_NETWORK=robot"}, node: [2]string{"", "198.51.100.3"},
			want: []string{"no InternalIP", "on odd", "--node-ip"},
		},
		"node without an ExternalIP": {
			node: [2]string{"10.1.0.3", ""},
			want: []string{"no ExternalIP", "on odd", "set robotlb/lb-network"},
		},
		"location in another zone": {
			settings: []string{"ROBOTLB_DEFAULT_NETWORK=robot", "ROBOTLB_DEFAULT_LB_LOCATION=ash"}, planExit: exitError,
			want: []string{"is in zone eu-central, but the balancer's location ash is in us-east", "ROBOTLB_DEFAULT_LB_LOCATION"},
		},
		"no such location": {
			settings: []string{"ROBOTLB_DEFAULT_LB_LOCATION=hel9"}, planExit: exitError,
			want: []string{`no location "hel9"`, "hel1"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if test.network.Name == "" {
				test.network = hetznersim.RobotNetwork("robot")
			}
			w.addNetwork(test.network)
			if test.node != [2]string{} {
				w.addNode("odd", test.node[0], test.node[1])
			}
			w.env = append(w.env, test.settings...)
			w.run("plan").expect(t, test.planExit, append(test.want, "Set-up")...)
			w.run("status").expect(t, exitOK, append(test.want, "Set-up")...)

			w.addService("web")
			w.run("plan").expect(t, test.planExit, append(test.want, "shop/web")...).lacks(t, "Set-up")
			w.run("status").expect(t, exitOK, append(test.want, "shop/web")...).lacks(t, "Set-up")
		})
	}
}

func TestDefaultsThatNeedAnAnnotationAreNoError(t *testing.T) {
	w := newWorld(t)
	w.run("plan", "--default-lb-protocol=https").expect(t, exitOK, "Set-up", "warning ConflictingSettings", "robotlb/lb-certificates")
}

func TestWhatCannotBeReadIsOneLine(t *testing.T) {
	tests := map[string]struct {
		arrange func(*world) (args []string)
		want    []string
	}{
		"token refused": {
			func(w *world) []string { w.sim.RevokeToken(readOnlyToken); return nil },
			[]string{"the token is refused", "ROBOTLB_HCLOUD_TOKEN"},
		},
		"no token": {
			func(*world) []string { return []string{"--hcloud-token="} },
			[]string{"ROBOTLB_HCLOUD_TOKEN (--hcloud-token) is not set"},
		},
		"budget used up after the first list": {
			func(w *world) []string {
				w.sim.Inject(hetznersim.Fault{Match: hetznersim.Ops(hetznersim.OpListTypes), Code: hetznersim.CodeRateLimitExceeded})
				return nil
			},
			[]string{"request budget is used up (HTTP 429)", "try again in a minute"},
		},
		"outage": {
			func(w *world) []string { w.sim.Inject(hetznersim.Fault{Kind: hetznersim.BadGateway}); return nil },
			[]string{"could not list load balancers", "502", "status page"},
		},
		"no such context": {
			func(*world) []string { return []string{"--context", "nowhere"} },
			[]string{"--context", "nowhere"},
		},
		"no RBAC permissions": {
			func(w *world) []string {
				kubeconfig, err := w.plane.ServiceAccountKubeconfig("shop", "nobody")
				w.must(err)
				return []string{"--kubeconfig", kubeconfig}
			},
			[]string{"cannot read the kube-system namespace", "forbidden"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			args := test.arrange(w)
			for _, command := range []string{"plan", "status"} {
				r := w.run(append([]string{command}, args...)...).expect(t, exitError, test.want...)
				r.lacks(t, readOnlyToken[:12])
				if r.stdout != "" || strings.Count(r.stderr, "\n") != 1 {
					t.Errorf("want one line on standard error and nothing else, got %s", r)
				}
			}
		})
	}
}

func TestTwoNewServicesOfOneBalancerNameAreToldOfSharing(t *testing.T) {
	w := newWorld(t)
	w.addService("a", fixtures.Annotations("balancer", "front"))
	w.addService("b", fixtures.Annotations("balancer", "front"))
	w.run("plan").expect(t, exitError, "BalancerConflict", "robotlb/shared-balancer").lacks(t, "adopt")
}
