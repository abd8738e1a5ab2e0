package rig

import (
	"context"
	"net/http/httptest"
	"time"

	"robotlb/internal/testing/hetznersim"
)

const (
	// Network is the project's private network. Its vSwitch subnet is 10.1.0.0/16.
	Network = "cluster"
	// Latency is how long the simulator takes to answer.
	Latency = 30 * time.Millisecond
	// ActionDuration is how long an action runs, and locks its balancer.
	ActionDuration = time.Second
)

// Project is a simulated Hetzner project, served on loopback.
type Project struct {
	*hetznersim.Sim
	server *httptest.Server
}

// NewProject serves a project that has only its network. Call Close to end it.
func NewProject(options hetznersim.Options) (*Project, error) {
	sim := hetznersim.New(options)
	if _, err := sim.AddNetwork(hetznersim.RobotNetwork(Network)); err != nil {
		return nil, err
	}
	return &Project{Sim: sim, server: httptest.NewServer(sim)}, nil
}

// Usual returns the options of a project with realistic latency and action durations.
func Usual() hetznersim.Options {
	return hetznersim.Options{Latency: Latency, Switches: hetznersim.Switches{ActionDuration: ActionDuration}}
}

// Close stops serving.
func (p *Project) Close() { p.server.Close() }

// Endpoint is the address of the API.
func (p *Project) Endpoint() string { return p.server.URL + "/v1" }

// Variables are the settings that point robotlb at this project.
func (p *Project) Variables() []string {
	return []string{
		"ROBOTLB_HCLOUD_ENDPOINT=" + p.Endpoint(),
		"ROBOTLB_HCLOUD_TOKEN=" + hetznersim.DefaultToken,
		"ROBOTLB_DEFAULT_NETWORK=" + Network,
	}
}

// Drain simulates another client of the project, which spends whatever the budget holds above a
// level until stop is called.
func (p *Project) Drain(ctx context.Context, leave int) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	p.SetRemaining(leave)
	go func() {
		defer close(done)
		for Sleep(ctx, 100*time.Millisecond) == nil {
			if p.Remaining() >= leave {
				p.SetRemaining(leave)
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
