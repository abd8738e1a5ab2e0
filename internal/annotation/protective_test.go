package annotation_test

import (
	"slices"
	"testing"

	"robotlb/internal/annotation"
	"robotlb/internal/notice"
)

var portsWithStatus = []annotation.ServicePort{{Number: 80, Name: "http"}, {Number: 15021, Name: "status-port"}, {Number: 53, Name: "dns", NotTCP: true}}

func TestANearMissOfRetainIsBrokenAndRetains(t *testing.T) {
	for key, value := range map[string]string{
		"robotlb/deletion-polcy":          "retain",
		"robotlb/deletion.policy":         "retain",
		"robotlb/lb.delete-protection":    "true",
		"robotlb/deletionPolicy":          "Retain",
		"robotlb/lb-deletion-policy":      "retian",
		"robotlb/delete-policy":           "keep",
		"robotlb/reclaim-policy":          "retain",
		"robotlb/retain":                  "true",
		"robotlb/deletion-policy.80":      "retain",
		"robotlb.io/deletion-policy":      "retain",
		"robot-lb/deletion-policy":        "retain",
		"deletion-policy":                 "retain",
		"robotlb/delete-protection":       "true",
		"robotlb/lb-deletion-protection":  "yes",
		"robotlb/lb-protection":           "true",
		"robotlb/lb-delete-protection.80": "true",
		"robolb/lb-delete-protection":     "true",

		"load-balancer.hetzner.cloud/delete-protection": "true",
	} {
		one := map[string]string{key: value}
		parsed, err := annotation.Parse(one, annotation.BuiltInDefaults(), portsWithStatus)
		if err == nil || notice.From(err).Reason != notice.InvalidAnnotation {
			t.Errorf("%s=%q gives the error %v", key, value, err)
		}
		if parsed.Ports[80].InvalidParts() != 0 {
			t.Errorf("%s=%q holds a listener", key, value)
		}
		if _, policy, _ := annotation.ForRelease(one, annotation.BuiltInDefaults()); policy != annotation.Retain {
			t.Errorf("%s=%q ends in %s", key, value, policy)
		}
	}
}

func TestANearMissOfNoneBreaksThePortsThatItMayMean(t *testing.T) {
	for key, want := range map[string][]int{
		"robotlb/lb-protocol.status":         {80, 15021},
		"robotlb/lb-protocol.15020":          {80, 15021},
		"robotlb/protocol":                   {80, 15021},
		"robotlb/lb-protcol.15021":           {15021},
		"robotlb/protocol.status-port":       {15021},
		"robotlb/lb-protocol-15021":          {15021},
		"robotlb/lb-protocol_status-port":    {15021},
		"robotlb.io/lb-protocol.status-port": {15021},
		"robotlb/lb.protocol.15021":          {15021},
		"lb-protocol.15021":                  {15021},
	} {
		one := map[string]string{key: "None"}
		parsed, err := annotation.Parse(one, annotation.BuiltInDefaults(), portsWithStatus)
		broken := slices.DeleteFunc([]int{80, 15021}, func(port int) bool { return !parsed.Ports[port].Broken(annotation.Protocol) })
		if err == nil || !slices.Equal(broken, want) {
			t.Errorf("%s breaks the ports %v, want %v; error: %v", key, broken, want, err)
		}
		if _, policy, _ := annotation.ForRelease(one, annotation.BuiltInDefaults()); policy != annotation.Delete {
			t.Errorf("%s ends in %s", key, policy)
		}
	}
}

func TestAPortThatIsClosedCorrectlyClosesBesideANearMiss(t *testing.T) {
	parsed, _ := annotation.Parse(map[string]string{"robotlb/lb-protocol.80": "none", "robotlb/lb-protocol.status": "none"}, annotation.BuiltInDefaults(), portsWithStatus)
	if port := parsed.Ports[80]; port.Protocol != "" || port.Broken(annotation.Protocol) {
		t.Errorf("port 80 has the protocol %q, broken: %v", port.Protocol, port.Broken(annotation.Protocol))
	}
}

func TestATypoThatPutsNothingAtRiskIsNoBrokenSetting(t *testing.T) {
	for key, value := range map[string]string{
		"robotlb/deletion-polcy":       "delete",
		"robotlb/delete-protection":    "false",
		"robotlb/retain":               "",
		"robotlb/lb-protcol.80":        "http",
		"robotlb/lb-protocol.status":   "http",
		"robotlb/lb-protocol.dns":      "none",
		"robotlb/proxy-protocol":       "false",
		"example.com/deletion-policy":  "retain",
		"helm.sh/resource-policy":      "keep",
		"protected":                    "true",
		"robotlb/lb-delete-protection": "false",

		"load-balancer.hetzner.cloud/uses-proxyprotocol": "false",
	} {
		one := map[string]string{key: value}
		if _, err := annotation.Parse(one, annotation.BuiltInDefaults(), portsWithStatus); err != nil {
			t.Errorf("%s=%q: %v", key, value, err)
		}
		if _, policy, _ := annotation.ForRelease(one, annotation.BuiltInDefaults()); policy != annotation.Delete {
			t.Errorf("%s=%q ends in %s", key, value, policy)
		}
	}
}
