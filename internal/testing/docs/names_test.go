package docs

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/cli/manifest"
	"robotlb/internal/desired"
	"robotlb/internal/metrics"
	"robotlb/internal/notice"
	"robotlb/internal/options"
	"robotlb/internal/owner"
)

// removed are the names that only the changelog may still use, for their upgrade steps.
var removed = []string{"HealthCheckUnverified", "robotlb/node-ip", "ROBOTLB_TRACING_ENABLED", "ROBOTLB_OTLP_ENDPOINT", "ROBOTLB_TRACING_SAMPLE_RATIO", "ROBOTLB_SERVICE_NAME"}

// wantKnown checks the first group of every match in the manual.
func wantKnown(t *testing.T, pattern string, known []string) {
	t.Helper()
	expression, matches := regexp.MustCompile(pattern), 0
	for _, p := range pages(t) {
		for _, l := range p.lines {
			// Quoted output may show what robotlb says of a misspelling.
			if strings.Contains(l.text, "is unknown and has no effect") {
				continue
			}
			for _, match := range expression.FindAllStringSubmatch(l.text, -1) {
				isUpgradeStep := strings.HasPrefix(l.where, "CHANGELOG.md") && slices.Contains(removed, match[1])
				if matches++; !slices.Contains(known, match[1]) && !isUpgradeStep {
					t.Errorf("%s: there is no %s", l.where, match[1])
				}
			}
		}
	}
	if matches == 0 {
		t.Errorf("nothing in the manual matches %s", pattern)
	}
}

// storedLabels lists the labels that robotlb writes or reads, with <hash> for a digest, and <port> and <time> for numbers.
func storedLabels() []string {
	const text = "example"
	o := owner.Owner{Cluster: owner.Cluster{Name: text}, Namespace: text, Class: text, AsHCCM: true}
	labels := owner.Marked(owner.Record{Owner: o, MayLabel: true}, owner.Marks{Extra: balancer.Labels{text: ""}}, nil)
	maps.Copy(labels, owner.Released(owner.Record{Owner: o}.With(labels)))
	maps.Copy(labels, owner.CertificateLabels(owner.Record{Owner: o}))
	delete(labels, text)
	for _, reservation := range []owner.Reservation{{Holder: text}, {Namespace: text}} {
		reservation.Until = time.Unix(1234, 0)
		maps.Copy(labels, owner.Reservations{80: reservation}.WrittenTo(balancer.Labels{}))
	}
	labels = owner.Membership{Ports: map[int]owner.Holder{80: text}}.WrittenTo(labels)
	keys := append(slices.Sorted(maps.Keys(labels)), owner.LabelHandOver, owner.LabelReplaces, owner.MarkerServerTargets, owner.MarkerCertificates, owner.MarkerPrivateByDefault, owner.MarkerReverseDNS(text),
		owner.LabelShared, owner.LabelSettingsFrom, owner.MarkerSettingsInherited, owner.MarkerPublicTargets, owner.LabelRetainFor, owner.LabelGuestCluster, owner.LabelGuestTargets)
	for i, key := range keys {
		keys[i] = strings.NewReplacer(balancer.Digest(text), "<hash>", "80", "<port>", "1234", "<time>").Replace(key)
	}
	return keys
}

func TestEveryKeyExists(t *testing.T) {
	known := slices.Concat(storedLabels(), []string{desired.Finalizer, "robotlb/port-80", "robotlb/port-443"}, desired.ConditionTypes)
	for _, key := range annotation.Table {
		known = append(known, key.Name.Key())
	}
	// After a slash it is a path, as in charts/robotlb/files.
	wantKnown(t, `(?:^|[^/\w])(robotlb/[\w-]*\w(?:-<hash>|-<port>)?(?:-<time>)?)`, known)
}

func TestEveryStoredLabelIsExplained(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(root, "docs/design.md"))
	check(t, err)
	for _, label := range storedLabels() {
		if !strings.Contains(string(text), "`"+label+"`") {
			t.Errorf("docs/design.md does not name the label %s", label)
		}
	}
}

func TestEveryVariableExists(t *testing.T) {
	var known []string
	for _, setting := range options.Table {
		known = append(known, setting.Variable)
	}
	wantKnown(t, `\b(ROBOTLB_\w+)`, known)
}

func TestEveryMetricExists(t *testing.T) {
	var known []string
	for _, definition := range metrics.Reference {
		known = append(known, definition.Name)
	}
	wantKnown(t, `\b(robotlb_\w+)`, known)
}

func TestEveryReasonExists(t *testing.T) {
	// These words of Kubernetes and of others look like reasons.
	known := []string{"ToBeDeletedByClusterAutoscaler", "ResourceQuota", "IfNotPresent", "EnvoyProxy", "ServiceList"}
	known = append(known, string(manifest.Invalid))
	for _, entry := range notice.Reference {
		known = append(known, string(entry.Reason))
	}
	// Names that start with Robotlb are alerts.
	wantKnown(t, "`(?:Robotlb\\w+)`|`((?:[A-Z][a-z]+){2,})`", append(known, ""))
}

func TestEveryMakeTargetExists(t *testing.T) {
	makefile, err := os.ReadFile(filepath.Join(root, "Makefile"))
	check(t, err)
	var known []string
	for _, match := range regexp.MustCompile(`(?m)^([a-z-]+):`).FindAllStringSubmatch(string(makefile), -1) {
		known = append(known, match[1])
	}
	wantKnown(t, "(?:^|`)make ([a-z-]+)(?:$|`| +#| [A-Z]+=)", known)
}
