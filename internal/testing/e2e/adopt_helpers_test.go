package e2e

import (
	"bytes"
	"maps"
	"strings"
	"time"

	"robotlb/internal/balancer"
	"robotlb/internal/cli"
	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
)

// The nodePorts of the other cluster. Kubernetes gives out the lowest of its range last.
const (
	bluePort      = 30011
	blueCheckPort = 30010
)

// adoptRun is one run of robotlb adopt.
type adoptRun struct {
	exit   int
	output string
}

// runAdopt has a terminal if there are answers.
func (w *world) runAdopt(answers string, arguments ...string) adoptRun {
	var output bytes.Buffer
	exit := cli.Run(w.ctx, cli.Process{
		Args: append([]string{"adopt", "--kubeconfig=" + w.plane.Kubeconfig}, arguments...), Env: w.environment(),
		Stdin: strings.NewReader(answers), StdinIsTerminal: answers != "", Stdout: &output, Stderr: &output,
	})
	// The harness notices only the writes of its own client.
	w.live.byResource["services"].current.Store(false)
	return adoptRun{exit, output.String()}
}

func (w *world) wantRun(run adoptRun, exit int, fragments ...string) {
	w.t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(run.output, fragment) {
			w.t.Fatalf("adopt does not say %q:\n%s", fragment, run.output)
		}
	}
	if run.exit != exit {
		w.t.Fatalf("adopt exits with %d, want %d:\n%s", run.exit, exit, run.output)
	}
}

// beginAdopt runs the command until it would wait, as if it were interrupted there. The test's clock cannot move while it runs.
func (w *world) beginAdopt(answers string, arguments ...string) (run adoptRun) {
	w.t.Helper()
	w.together(func() { run = w.runAdopt(answers, append(arguments, "--timeout=1ns")...) })
	w.wantRun(run, 1, "stopped waiting")
	return run
}

// adopt begins, lets the operator work, and runs the command again. It returns what the first run showed.
func (w *world) adopt(arguments ...string) adoptRun {
	w.t.Helper()
	arguments = append(arguments, "--yes")
	first := w.beginAdopt("", arguments...)
	w.wait(3 * time.Minute)
	w.wantRun(w.runAdopt("", append(arguments, "--timeout=30s")...), 0, "is served from this cluster")
	w.wait(time.Minute)
	return first
}

// wantAdoptRefused checks that the command fails, and changes neither Hetzner nor the Service.
func (s *service) wantAdoptRefused(answers string, arguments []string, fragments ...string) {
	s.t.Helper()
	was := s.get().ResourceVersion
	s.w.wantNoWrites(func() {
		s.w.wantRun(s.w.runAdopt(answers, append(arguments, "--timeout=1ns")...), 1, append(fragments, "nothing was changed")...)
		s.w.settle()
	})
	equal(s.t, "version of the Service", s.get().ResourceVersion, was)
}

func (s *service) adopting(b hetznersim.Balancer, more ...string) []string {
	return append([]string{s.key.String(), "--balancer", idText(b.ID)}, more...)
}

// seedBlue adds the balancer that the cluster named blue has for a Service under Local. Port n of the list has nodePort first+n.
func (w *world) seedBlue(name string, first int, ports ...int) hetznersim.Balancer {
	w.t.Helper()
	o := owner.Owner{Cluster: blue, Namespace: w.namespace, Name: name, UID: "uid-blue-" + name}
	return w.seedServing(owner.DefaultName(o), owner.Claimed(owner.Record{Owner: o}), first, ports)
}

// seedBlueGroup is seedBlue for the group edge, whose members have one port each.
func (w *world) seedBlueGroup(members []string, ports ...int) hetznersim.Balancer {
	w.t.Helper()
	o := owner.OfGroup(balancer.Group{Namespace: w.namespace, Name: "edge"}, blue)
	membership := owner.Membership{Ports: map[int]owner.Holder{}, SettingsFrom: owner.HolderFor(balancer.Key{Namespace: w.namespace, Name: members[0]})}
	for i, name := range members {
		membership.Ports[ports[i]] = owner.HolderFor(balancer.Key{Namespace: w.namespace, Name: name})
	}
	return w.seedServing(owner.DefaultName(o), membership.WrittenTo(owner.Claimed(owner.Record{Owner: o})), bluePort, ports)
}

var blue = owner.Cluster{ID: "id-of-blue", Name: "blue"}

func (w *world) seedServing(name string, labels balancer.Labels, first int, ports []int) hetznersim.Balancer {
	w.t.Helper()
	b := hetznersim.Balancer{Name: name, Labels: labels, Targets: ipTargets(public(101, 102))}
	open := map[int]bool{blueCheckPort: true}
	for i, port := range ports {
		listener := hetznersim.Service{Protocol: hetznersim.TCP, ListenPort: port, DestinationPort: first + i}
		listener.HealthCheck = hetznersim.HealthCheck{Protocol: hetznersim.TCP, Port: blueCheckPort, Interval: 3, Timeout: 2, Retries: 1}
		b.Services, open[first+i] = append(b.Services, listener), true
	}
	w.updateMachines(func(m *machines) {
		maps.Copy(open, m.foreign[b.Targets[0]])
		m.foreign = openPorts{b.Targets[0]: open, b.Targets[1]: open}
	})
	b = w.seed(b)
	w.guardTraffic(b.ID)
	w.wait(time.Minute)
	return b
}

// wantNoSwitch fails the test if a listener of the balancer ever gets another nodePort, or closes.
func (w *world) wantNoSwitch(was hetznersim.Balancer) {
	w.sim.Observe(func(change hetznersim.Change) {
		if change.After == nil || change.After.ID != was.ID {
			return
		}
		for _, before := range was.Services {
			if now, _ := change.After.Service(before.ListenPort); now.DestinationPort != before.DestinationPort {
				w.t.Errorf("after %s port %d forwards to %d, and not to %d", change.Cause, before.ListenPort, now.DestinationPort, before.DestinationPort)
			}
		}
	})
}
