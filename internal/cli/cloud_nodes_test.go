package cli

import (
	"fmt"
	"net/netip"
	"testing"

	"robotlb/internal/testing/hetznersim"
)

func TestStatusNamesTheNodeOfAServerThatWasFoundByAddress(t *testing.T) {
	w := newWorld(t)
	server, err := w.sim.AddServer(hetznersim.Server{Name: "agent", IPv4: netip.MustParseAddr("198.51.100.70")})
	w.must(err)
	w.addNode("agent", "10.0.0.70", "198.51.100.70")
	w.addService("web")
	w.operate()
	w.sim.SetHealth(w.balancer("web.shop").ID, hetznersim.Target{Server: server.ID}, hetznersim.Health{Status: hetznersim.Unhealthy})
	w.run("status", "--unhealthy").columns().expect(t, exitOK, fmt.Sprintf("shop/web server %d agent 80", server.ID))
}
