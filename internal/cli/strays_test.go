package cli

import (
	"testing"

	"robotlb/internal/owner"
	"robotlb/internal/testing/hetznersim"
)

func TestPlanShowsAPortThatAManifestWouldClose(t *testing.T) {
	w := newWorld(t)
	w.addBalancer(hetznersim.Balancer{
		Name: "lost", Labels: owner.Claimed(owner.Record{Owner: w.owner("default", "blog", "gone")}), Targets: []hetznersim.Target{hetznersim.IPTarget("198.51.100.1")},
		Services: []hetznersim.Service{{Protocol: hetznersim.TCP, ListenPort: 443, DestinationPort: 30443}},
	})
	w.run("plan", "--detailed-exitcode").expect(t, exitOK).lacks(t, "close")

	w.stdin = "---\n{apiVersion: v1, kind: Service, metadata: {name: db, namespace: shop}, spec: {type: NodePort, ports: [{port: 5432, nodePort: 30443}]}}"
	w.run("plan", "-f", "-").expect(t, exitOK, `close port 443 of balancer "lost"`, "nodePort 30443 belongs to shop/db", "1 port to close")
	w.run("plan", "-f", "-", "--detailed-exitcode").expect(t, exitChanges)
}
