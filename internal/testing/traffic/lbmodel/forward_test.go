package lbmodel

import (
	"context"
	"errors"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"robotlb/internal/testing/hetznersim"
)

func withTargets(t *testing.T, statuses ...hetznersim.HealthStatus) *Balancer {
	b := &Balancer{}
	for _, status := range statuses {
		added := &target{Target: Target{IP: netip.MustParseAddr("127.0.0.1")}, health: health{reported: hetznersim.Health{Status: status}}}
		added.listed, added.remove = context.WithCancel(t.Context())
		b.targets = append(b.targets, added)
	}
	return b
}

func TestWhichTargetsGetConnections(t *testing.T) {
	for _, c := range []struct {
		name      string
		algorithm hetznersim.Algorithm
		behaviour Behaviour
		want      string
	}{
		{"round robin", hetznersim.RoundRobin, Behaviour{}, "030303"},
		{"round robin, traffic before a check", hetznersim.RoundRobin, Behaviour{TrafficBeforeCheck: true}, "023023"},
		{"least connections", hetznersim.LeastConnections, Behaviour{}, "333030"},
	} {
		b := withTargets(t, hetznersim.Healthy, hetznersim.Unhealthy, hetznersim.HealthUnknown, hetznersim.Healthy)
		b.algorithm, b.behaviour, b.targets[0].open = c.algorithm, c.behaviour, 3
		got := ""
		for range c.want {
			b.pick()
			got += strconv.Itoa(b.next - 1)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestConnectionOutlastsHealthButNotRemoval(t *testing.T) {
	listener, b, deadline := listen(t), withTargets(t, hetznersim.Healthy), time.Now().Add(time.Minute)
	b.listener.DestinationPort = portOf(listener)
	client, err := b.Dial(deadline)
	if err != nil {
		t.Fatal(err)
	}
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()

	b.targets[0].health.reported.Status = hetznersim.Unhealthy
	if _, err := b.Dial(deadline); !errors.Is(err, ErrNoTarget) {
		t.Errorf("a new connection with no healthy target: got %v", err)
	}
	_, writeErr := server.Write([]byte("x"))
	if _, err := client.Read(make([]byte, 1)); err != nil || writeErr != nil {
		t.Errorf("an open connection to an unhealthy target: got %v and %v", err, writeErr)
	}

	b.targets[0].remove()
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, ErrRemoved) || time.Now().After(deadline) {
		t.Errorf("an open connection to a removed target: got %v", err)
	}
	client.Close()
	if open := b.targets[0].open; open != 0 {
		t.Errorf("%d connections are counted as open after the last was closed", open)
	}
}
