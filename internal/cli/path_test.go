package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

func TestMistakesInNamingAService(t *testing.T) {
	for args, want := range map[string]string{
		"web":                       "as NAMESPACE/NAME or as NAME with -n",
		"shop/":                     "takes one Service",
		"shop/web/80":               "takes one Service",
		"shop/web shop/api":         "takes one Service",
		"-n shop " + readOnlyToken:  "takes one Service",
		"-n default shop/web":       "different namespaces",
		"shop/web --output=graphql": "text or json",
	} {
		execute(t.Context(), nil, "", strings.Fields("status "+args)...).expect(t, exitError, want).lacks(t, readOnlyToken)
	}
	newWorld(t).run("status", "shop/web").expect(t, exitError, "there is no Service shop/web")
}

// Scripts depend on these names, and on arrays that are never null.
func TestJSONShapeOfOneService(t *testing.T) {
	w := newWorld(t)
	nodePort := w.addService("web", fixtures.Local, notGraceful).Spec.Ports[0].NodePort
	w.addEndpoint("web", "robot-1")
	w.operate()
	b := w.balancer("web.shop")
	w.sim.SetHealth(b.ID, b.Targets[0], hetznersim.Health{Status: hetznersim.Unhealthy, Detail: "layer4_timeout"})
	r := w.run("status", "web", "-n", "shop", "-o", "json")
	r.stdout = regexp.MustCompile(`\n *`).ReplaceAllString(r.stdout, "")
	r.expect(t, exitOK, `{"service": {"namespace": "shop","name": "web","state": "Unhealthy","balancer": {"id": `,
		fmt.Sprintf(`"published": ["%s"],"externalTrafficPolicy": "Local","ports": [{"name": "port-80","port": 80,"protocol": "TCP","nodePort": %d,"targetPort": "80",`+
			`"listener": {"protocol": "tcp","destinationPort": %[2]d,"proxyProtocol": false,"check": {"protocol": "tcp","port": %[2]d,"path": "","intervalSeconds": 15},`+
			`"healthyTargets": 0}}],"checkSources": ["%[1]s"],`, b.IPv4.Addr, nodePort),
		`"nodes": [{"name": "robot-1","target": "198.51.100.1","ready": true,"endpoints": {"ready": 1,"terminating": 0,"notReady": 0},`+
			`"health": [{"port": 80,"status": "unhealthy","reason": "layer4_timeout","httpStatus": 0}],"notTarget": null},`,
		`"health": [],"notTarget": {"code": "no-local-endpoint","message": "`,
		`],"endpoints": {"ready": 1,"terminating": 0,"notReady": 0},"findings": [{"severity": "broken","code": "check-failed","message": "`,
		`"fixes": ["Firewall: `, `"connections": {"limit": 10000,"shared": false,"samples": [`,
		`"unseen": [],"settings": {"source": "local"`)

	w.run("status", "default/kubernetes", "-o", "json").expect(t, exitOK, `"state": "Ignored"`, `"published": []`, `"ports": []`, `"checkSources": []`,
		`"nodes": []`, `"unseen": []`, `"connections": null`, `"smallerType": null`, `"unhealthy": []`, `"fixes": []`)
}

func TestOneServiceIsSeenUnderItsNamespacesRule(t *testing.T) {
	w := newWorld(t)
	w.addNetwork(hetznersim.RobotNetwork("robot"))
	w.addNode("robot-3", "", "198.51.100.3")
	w.setPolicy("rules: [{namespaces: [shop], defaults: {lb-network: robot}}]")
	w.addService("web")
	w.run("status", "shop/web").columns().expect(t, exitOK, "robot-3 - 0 ready not a target: it has no InternalIP")
}
