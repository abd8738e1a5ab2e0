package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/testing/hetznersim"
	"robotlb/internal/testing/rig"
)

// waitTimeout is generous, because it only matters when something is broken.
const waitTimeout = time.Minute

// demoEnv is the running demo environment.
type demoEnv struct {
	rig      *rig.Rig
	project  *rig.Project
	operator *rig.Operator
	cluster  client.Client

	kubectlPath, robotlbPath string
	// shown is how much of the simulator's log has been printed.
	shown int
}

// A step prints a text, performs an action or checks a result.
type step func(context.Context) error

func say(text string) step {
	return func(context.Context) error {
		fmt.Printf("\n%s\n", text)
		return nil
	}
}

// until waits for a check to pass.
func until(check step) step {
	return func(ctx context.Context) error {
		return rig.Await(ctx, waitTimeout, func() error { return check(ctx) })
	}
}

// show prints a command and its output, which must hold each of the wanted texts.
func (s *demoEnv) show(command string, wanted ...string) step {
	return func(ctx context.Context) error {
		fmt.Printf("\n  $ %s\n", command)
		output, err := s.execute(ctx, command)
		if err != nil {
			return err
		}
		for line := range strings.Lines(output) {
			fmt.Print("  ", line)
		}
		for _, text := range wanted {
			if !strings.Contains(output, text) {
				return fmt.Errorf("the output of %q lacks %q", command, text)
			}
		}
		return nil
	}
}

// execute runs a kubectl or robotlb command whose arguments hold no spaces.
func (s *demoEnv) execute(ctx context.Context, command string) (string, error) {
	words := strings.Fields(command)
	program := map[string]string{"kubectl": s.kubectlPath, "robotlb": s.robotlbPath}[words[0]]
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	output, err := s.rig.Command(ctx, s.project.Variables(), program, words[1:]...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return string(output), nil
}

// newRequests returns the requests that came since the last call.
func (s *demoEnv) newRequests() []hetznersim.Request {
	requests := s.project.Requests()[s.shown:]
	s.shown += len(requests)
	return requests
}

// showRequests prints what Hetzner was sent since the last time. Exactly these writes must have succeeded.
func (s *demoEnv) showRequests(writes ...hetznersim.Op) step {
	return func(context.Context) error {
		fmt.Print("\n  Hetzner was sent:\n")
		requests := s.newRequests()
		if len(requests) == 0 {
			fmt.Println("    nothing")
		}
		var written []hetznersim.Op
		for _, request := range requests {
			fmt.Println("   ", describe(request))
			if request.Write && request.Status < http.StatusBadRequest {
				written = append(written, request.Op)
			}
		}
		if !slices.Equal(written, writes) {
			return fmt.Errorf("the writes were %v, not %v", written, writes)
		}
		return nil
	}
}

// showNoRequests is like showRequests, but fails on any request, even a read.
func (s *demoEnv) showNoRequests(ctx context.Context) error {
	before := s.shown
	if err := s.showRequests()(ctx); err != nil {
		return err
	}
	if s.shown > before {
		return fmt.Errorf("%d requests were sent, not none", s.shown-before)
	}
	return nil
}

func describe(r hetznersim.Request) string {
	return strings.TrimSpace(fmt.Sprintf("%d %-6s %s %s", r.Status, r.Method, r.Path, r.Code))
}
