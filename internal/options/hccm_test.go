package options_test

import (
	"fmt"
	"strings"
	"testing"

	"robotlb/internal/annotation"
)

const replaceHCCM = "ROBOTLB_REPLACE_HCCM=true"

func describe(v annotation.Values) string {
	return fmt.Sprintf("%s %s in %s%s, network %q, public %t, PROXY %t, %s, %v", v.Type, v.Algorithm, v.Location, v.Zone, v.Network, v.Public, v.ProxyProtocol, v.DeletionPolicy, v.ExtraLabels)
}

func TestDefaultsInPlaceOfHCCM(t *testing.T) {
	for name, c := range map[string]struct{ environment, want string }{
		"none": {"", `lb11 round_robin in hel1, network "", public true, PROXY false, delete, map[]`},
		"HCCM's": {"HCLOUD_NETWORK=net HCLOUD_LOAD_BALANCERS_TYPE=lb21 HCLOUD_LOAD_BALANCERS_LOCATION=fsn1 HCLOUD_LOAD_BALANCERS_USES_PROXYPROTOCOL=1 HCLOUD_LOAD_BALANCERS_ENABLED=false",
			`lb21 round_robin in fsn1, network "net", public true, PROXY true, delete, map[]`},
		"robotlb's that would change a live balancer do not apply": {
			"ROBOTLB_DEFAULT_NETWORK=net ROBOTLB_DEFAULT_LB_TYPE=lb21 ROBOTLB_DEFAULT_LB_ALGORITHM=least-connections ROBOTLB_DEFAULT_LB_PROXY_MODE_ENABLED=true",
			`lb11 round_robin in hel1, network "", public true, PROXY false, delete, map[]`},
		"its others do": {"ROBOTLB_DEFAULT_LB_LOCATION=nbg1 ROBOTLB_DEFAULT_LB_LABELS=a=b ROBOTLB_DEFAULT_DELETION_POLICY=retain ROBOTLB_DEFAULT_NETWORK=net ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE=false",
			`lb11 round_robin in nbg1, network "", public false, PROXY false, retain, map[a:b]`},
		"HCCM's win over those": {"ROBOTLB_DEFAULT_LB_LOCATION=nbg1 HCLOUD_LOAD_BALANCERS_LOCATION=fsn1 ROBOTLB_DEFAULT_NETWORK=net ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE=false HCLOUD_LOAD_BALANCERS_DISABLE_PUBLIC_NETWORK=false",
			`lb11 round_robin in fsn1, network "", public true, PROXY false, delete, map[]`},
		"protection retains": {"ROBOTLB_DEFAULT_LB_DELETE_PROTECTION=true", `lb11 round_robin in hel1, network "", public true, PROXY false, retain, map[]`},
	} {
		o, err := resolve(t, nil, append(strings.Fields(c.environment), replaceHCCM)...)
		if got := describe(o.Settings.HCCMDefaults); err != nil || len(o.Warnings) > 0 || got != c.want {
			t.Errorf("%s: got %s, want %s; %v %q", name, got, c.want, err, o.Warnings)
		}
	}
}

func TestHCCMsVariablesReachNoOtherService(t *testing.T) {
	for _, environment := range [][]string{{replaceHCCM}, {"HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP=not even read"}} {
		o, err := resolve(t, nil, append(environment, "HCLOUD_NETWORK=net", "HCLOUD_LOAD_BALANCERS_TYPE=lb21")...)
		if got := describe(o.Settings.Defaults); err != nil || got != describe(annotation.BuiltInDefaults()) {
			t.Errorf("%q: got %s and %v", environment, got, err)
		}
	}
}

func TestAMistakeInHCCMsVariablesIsNamed(t *testing.T) {
	for environment, want := range map[string]string{
		"HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP=yes":                                       `HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP is "yes"`,
		"HCLOUD_LOAD_BALANCERS_LOCATION=fsn1 HCLOUD_LOAD_BALANCERS_NETWORK_ZONE=us-east": "HCLOUD_LOAD_BALANCERS_NETWORK_ZONE",
		"ROBOTLB_REQUIRE_CLASS=true":                                                     "ROBOTLB_REQUIRE_CLASS",
	} {
		if _, err := resolve(t, nil, append(strings.Fields(environment), replaceHCCM)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", environment, err, want)
		}
	}
	o, err := resolve(t, nil, replaceHCCM, "HCLOUD_LOAD_BALANCERS_ALGORITHM=round_robin")
	if err != nil || len(o.Warnings) != 1 || !strings.Contains(o.Warnings[0], "HCLOUD_LOAD_BALANCERS_ALGORITHM") {
		t.Errorf("an unknown variable: got %v and the warnings %q", err, o.Warnings)
	}
}
