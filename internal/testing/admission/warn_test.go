package admission

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"robotlb/internal/annotation"
	"robotlb/internal/testing/fixtures"
)

// accepts reports whether the parser has nothing to say of an annotation, on a Service with the fixture's port.
func accepts(key, value string) bool {
	parsed, err := annotation.Parse(map[string]string{key: value}, defaults, []annotation.ServicePort{{Number: 80, Name: "port-80"}})
	return err == nil && len(parsed.Warnings) == 0
}

var defaults = annotation.BuiltInDefaults()

// candidates are values for any key. They owe nothing to the patterns under test.
func candidates() []string {
	values := []string{"", " ", "a b", "größer", "200\u00a0,\n\v3XX,", "3 0 s", "30000000µs", "30000000Μs", "dİsabled", "\u212a8s", "pool=edge,zone in (a,b),!spot"}
	for word := range strings.FieldsSeq(`true t yes y on 1 enabled false f no n off 0 disabled none auto vip proxy delete retain tcp http https
		least-connections least_connection leastconn round-robin -h_t-t-p- lb11 eu-central cluster:a.b_c 3 5 +5 005 30 60 300 86400 65535 60s 1m 0.5m .5m +1m30s 24h 0s 99999s
		10.0.0.5 172.16.0.1 192.168.0.1 10.0.1.7/24 0.0.0.0/0 lb.example.com. *.example.com,example.org 2?? 2xx,3* * /healthz?a=b team=web,env=prod`) {
		values = append(values, word, strings.ToUpper(word), " \t"+word+"\u2003\r\n")
	}
	for _, key := range annotation.Table {
		values = append(values, key.Default)
	}
	for _, pattern := range []string{
		`[+-]?0?\d{1,3}(\.\d)? ?(s|S|m|ms|h)?`, `[a-zA-Z0-9._:*-]{1,12}`, `([1-5?xX*][0-9?xX*]{0,2}\s?[,\n]){1,3}`, `\PC{1,8}`,
		`((\*\.)?[a-zA-Z0-9-]{1,4}\.[a-z]{2}\.?\pZ?,?){1,3}`, `(10|172|192)\.(16|168)\.\d\.\d{1,3}(/\d\d)?`,
	} {
		generator := rapid.StringMatching(pattern)
		for seed := range 50 {
			values = append(values, generator.Example(seed))
		}
	}
	return values
}

func TestNeitherPolicyObjectsToWhatTheParserAccepts(t *testing.T) {
	install(t, "")
	service, tried := create(t, public), map[annotation.Name]int{}
	for _, value := range candidates() {
		annotations := map[string]string{}
		for _, key := range annotation.Table {
			for _, written := range []string{key.Name.Key(), strings.ToUpper(key.Name.Key()), key.Name.Key() + ".80", key.Name.Key() + ".Port-80"} {
				if accepts(written, value) {
					annotations[written] = value
					tried[key.Name] += len(strings.TrimSpace(value))
				}
			}
		}
		// The one mistake shows that the policy did judge the values, and did not give up.
		annotations["Robotlb/lb-retries"] = "many"
		const onlyThat = "'robotlb-warn': Robotlb/lb-retries is invalid: expected a whole number from 1 to 5\n"
		if warnings, err := update(t, service, withAnnotations(annotations)); err != nil || strings.Count(warnings, "\n") != 1 || !strings.HasSuffix(warnings, onlyThat) {
			t.Errorf("with the value %q: %v\n%s", value, err, warnings)
		}
	}
	for _, key := range annotation.Table {
		if tried[key.Name] == 0 {
			t.Errorf("no candidate is a value of %s", key.Name)
		}
	}
}

func TestMistakesInAnnotationsGetAWarning(t *testing.T) {
	install(t, "")
	service := create(t)
	for _, c := range []struct{ key, value, want string }{
		{"lb-retires", "3", "does not know robotlb/lb-retires;"},
		{"deletion-polcy", "retain", "does not know robotlb/deletion-polcy;"},
		{"RobotLB/Typo.80", "", "does not know RobotLB/Typo.80;"},
		{"lb-network.80", "robot", "suffix of robotlb/lb-network.80;"},
		{"lb-protocol.status", "none", "suffix of robotlb/lb-protocol.status;"},
		{"lb-protocol.80", "udp", "robotlb/lb-protocol.80 is invalid: expected tcp, http or https, or none"},
		{"lb-public-interface", "“false”", "expected true or false"},
		{"deletion-policy", "keep", "expected delete or retain"},
		{"lb-retries", "6", "from 1 to 5"},
		{"lb-retries", "-1", "from 1 to 5"},
		{"lb-check-interval", "2s", "3 to 60"},
		{"lb-idle-timeout", "long", "30 to 300"},
		{"lb-location", "hel1,fsn1", "a location"},
		{"lb-network", "a\nb", "a network's name"},
		{"lb-subnet", "10.0.1.0", "an IPv4 range"},
		{"lb-private-ip", "203.0.113.5", "a private IPv4 address"},
		{"lb-hostname", "https://example.com", "a DNS name"},
		{"lb-certificate-domains", "example.com example.org", "comma-separated"},
		{"lb-check-status-codes", "200-299", "a status such as"},
		{"lb-check-path", "/a b", "without spaces"},
	} {
		mistake := annotate(c.key, c.value)
		onUpdate, err := update(t, service, mistake)
		check(t, err)
		if onCreate := warningsFor(t, mistake); !strings.Contains(onCreate, c.want) || strings.Count(onCreate, "\n") != 1 || onUpdate != onCreate {
			t.Errorf("%s=%q: want one warning with %q, got %q and on update %q", c.key, c.value, c.want, onCreate, onUpdate)
		}
	}
}

func TestAServiceWith512AnnotationsIsJudged(t *testing.T) {
	install(t, "")
	if service := fixtures.Service("", "", crowded); len(service.Annotations) != annotation.MaxKeys-1 {
		t.Fatalf("the fixture has %d annotations", len(service.Annotations))
	}
	if warnings := warningsFor(t, crowded, annotate("graceful", "true")); warnings != "" {
		t.Errorf("all are valid, but got %s", warnings)
	}
	if warnings := warningsFor(t, crowded, annotate("graceful", "very")); !strings.Contains(warnings, "robotlb/graceful is invalid") {
		t.Errorf("one is invalid, but got %q", warnings)
	}
	if warnings := warningsFor(t, crowded, fixtures.Ports(80)); !strings.Contains(warnings, "the suffix of many") {
		t.Errorf("all name a missing port, but got %q", warnings)
	}
}

func TestANearMissOfTheClassGetsAWarning(t *testing.T) {
	for configured, c := range map[string]struct{ near, other string }{
		"":               {"RobotLB robot-lb robolb robotbl robotlbb rpbotlb example.com/robotlb robotlb.io/lb", "robotlb metallb robotlb-internal robotlb2 service.k8s.aws/nlb"},
		"edge":           {"Edge example.com/edge", "edge hedge robotlb robolb"},
		"example.com/lb": {"example.com/LB exmaple.com/lb", "example.com/lb example.com/nginx robotlb"},
	} {
		install(t, configured)
		for class := range strings.FieldsSeq(c.near) {
			if warnings := warningsFor(t, fixtures.Class(class)); !strings.Contains(warnings, "re-create the Service") {
				t.Errorf("%s for %q: got %q", class, configured, warnings)
			}
			if warnings := warningsFor(t, fixtures.Class(class), public); warnings != "" {
				t.Errorf("%s for %q, served by another installation: got %q", class, configured, warnings)
			}
		}
		for class := range strings.FieldsSeq(c.other) {
			if warnings := warningsFor(t, fixtures.Class(class)); warnings != "" {
				t.Errorf("%s for %q: got %q", class, configured, warnings)
			}
		}
	}
}

func TestOtherServicesGetNoWarning(t *testing.T) {
	install(t, "")
	external := func(s *corev1.Service) {
		s.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "example.com"}
	}
	for _, e := range []edit{all(), external, annotate("example.com/lb-retries", "many"), all(ranges, public), all(external, annotate("graceful", "true"))} {
		if warnings := warningsFor(t, e); warnings != "" {
			t.Error(warnings)
		}
	}
}
