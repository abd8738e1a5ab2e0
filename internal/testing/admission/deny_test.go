package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/annotation"
	"robotlb/internal/desired"
	"robotlb/internal/testing/fixtures"
)

const (
	rangesFix  = `robotlb/ignore-source-ranges: "true"`
	privacyFix = `robotlb/lb-public-interface: "false", or keep it public with "true"`

	olderRanges = corev1.AnnotationLoadBalancerSourceRangesKey
	hccmPrivate = annotation.HCCMPrefix + "disable-public-network"
)

func condition(kind, message string) edit {
	return func(s *corev1.Service) {
		s.Status.Conditions = append(s.Status.Conditions, metav1.Condition{
			Type: kind, Status: metav1.ConditionTrue, Reason: "Synced", Message: message, LastTransitionTime: metav1.Now(),
		})
	}
}

func loadBalancerIP(ip string) edit { return func(s *corev1.Service) { s.Spec.LoadBalancerIP = ip } }

func TestWhichUpdatesAreDenied(t *testing.T) {
	install(t, "")
	const passes = ""
	wish, asHCCM := annotate("networking.gke.io/load-balancer-type", "Internal"), condition(desired.HCCMCondition, "")
	for name, c := range map[string]struct {
		before, change edit
		want           string
	}{
		"ranges":                        {all(), ranges, rangesFix},
		"the older annotation":          {all(), annotate(olderRanges, " 192.0.2.0/24, 198.51.100.0/24"), rangesFix},
		"an empty older annotation":     {all(), annotate(olderRanges, " "), passes},
		"everyone":                      {all(), fixtures.SourceRanges("192.0.2.0/24", " 0.0.0.0/0 "), passes},
		"everyone by annotation":        {all(), annotate(olderRanges, "192.0.2.0/24, 0.0.0.0/0"), passes},
		"everyone with IPv6 only":       {all(), fixtures.SourceRanges("::/0"), rangesFix},
		"the field wins":                {annotate(olderRanges, "0.0.0.0/0"), ranges, rangesFix},
		"the field wins, for everyone":  {fixtures.SourceRanges("0.0.0.0/0"), annotate(olderRanges, "192.0.2.0/24"), passes},
		"narrowed from everyone":        {fixtures.SourceRanges("0.0.0.0/0"), ranges, rangesFix},
		"accepted at once":              {all(), all(ranges, annotate("RobotLB/Ignore-Source-Ranges", " Yes ")), passes},
		"accepted before":               {annotate("ignore-source-ranges", "true"), ranges, passes},
		"not accepted":                  {annotate("ignore-source-ranges", "false"), ranges, rangesFix},
		"ranges, turning private":       {all(), all(ranges, annotate("lb-public-interface", "Off")), passes},
		"ranges, staying public":        {all(), all(ranges, annotate("lb-public-interface", "true")), rangesFix},
		"restricted: other ranges":      {ranges, fixtures.SourceRanges("198.51.100.0/24"), passes},
		"restricted: moved to field":    {annotate(olderRanges, "192.0.2.0/24"), ranges, passes},
		"restricted: a new port":        {all(ranges, wish), fixtures.Ports(80, 22), passes},
		"restricted: no finalizer":      {all(ranges, wish), fixtures.Finalizers(), passes},
		"restricted: a rollback":        {all(ranges, annotate("ignore-source-ranges", "true")), fixtures.WithoutAnnotations("ignore-source-ranges"), passes},
		"restricted: a wish too":        {ranges, wish, privacyFix},
		"a wish":                        {all(), wish, "networking.gke.io/load-balancer-type asks for a private balancer"},
		"a wish, turning private":       {all(), all(wish, annotate("lb-public-interface", "false")), passes},
		"a wish, staying public":        {all(), all(wish, annotate("lb-public-interface", "true")), passes},
		"a wish, an empty answer":       {all(), all(wish, annotate("lb-public-interface", " ")), privacyFix},
		"a wish, ranges accepted":       {annotate("ignore-source-ranges", "true"), wish, privacyFix},
		"a wish by a new value":         {annotate("networking.gke.io/load-balancer-type", "External"), wish, privacyFix},
		"a second wish":                 {loadBalancerIP("10.0.0.5"), wish, passes},
		"a private loadBalancerIP":      {all(), loadBalancerIP("172.31.0.5"), "spec.loadBalancerIP asks"},
		"a public loadBalancerIP":       {all(), loadBalancerIP("172.32.0.5"), passes},
		"no finalizer":                  {fixtures.Finalizers(), all(ranges, wish), passes},
		"no address yet":                {fixtures.Ingress(), all(ranges, wish), passes},
		"private only":                  {fixtures.Ingress("10.0.0.5"), all(ranges, wish), passes},
		"private and public":            {fixtures.Ingress("10.0.0.5", "203.0.113.5"), ranges, rangesFix},
		"IPv6":                          {fixtures.Ingress("2001:db8::1"), ranges, rangesFix},
		"ignored at once":               {all(), all(ranges, wish, annotate("ignore", "true")), passes},
		"paused":                        {annotate("paused", "true"), ranges, rangesFix},
		"to ClusterIP":                  {all(), all(wish, fixtures.Type(corev1.ServiceTypeClusterIP)), passes},
		"HCCM's words":                  {all(), annotate(hccmPrivate, "true"), privacyFix},
		"as HCCM: its words":            {asHCCM, all(ranges, wish, annotate(hccmPrivate, "true")), passes},
		"as HCCM: public in its words":  {all(asHCCM, annotate(hccmPrivate, "false")), wish, passes},
		"as HCCM: ranges":               {all(asHCCM, annotate(hccmPrivate, "false")), ranges, rangesFix},
		"as HCCM: another's words":      {asHCCM, wish, privacyFix},
		"as HCCM: robotlb's words win":  {all(asHCCM, annotate("lb-public-interface", "true")), all(ranges, annotate(hccmPrivate, "true")), rangesFix},
		"512 annotations and ranges":    {all(crowded, annotate("graceful", "true")), ranges, rangesFix},
		"512 annotations and a wish":    {all(crowded, annotate("graceful", "true")), wish, privacyFix},
		"512 annotations and a port":    {all(crowded, annotate("graceful", "true")), fixtures.AddPort("ssh", 22, corev1.ProtocolTCP), passes},
		"too many annotations to judge": {foreignAnnotations(20000, 1), all(ranges, wish), passes},
		"too costly to judge":           {foreignAnnotations(1000, 240), wish, passes},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := update(t, create(t, public, c.before), c.change)
			if (err == nil) != (c.want == passes) || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want a denial with %q, or none if that is empty", err, c.want)
			}
		})
	}
}

// foreignAnnotations adds keys with at least so many one-letter words, each of which the policy has to look at.
func foreignAnnotations(count, letters int) edit {
	return func(s *corev1.Service) {
		for i := range count {
			if letters == 1 {
				s.Annotations[fmt.Sprint("a", i)] = "x"
			} else {
				s.Annotations[fmt.Sprint(strings.Repeat("a.", letters/3), "hetzner/", strings.Repeat("a-", 28), i)] = "x"
			}
		}
	}
}

func TestAServiceThatIsBeingDeletedTakesAnyEdit(t *testing.T) {
	install(t, "")
	service := create(t, public)
	check(t, admin.Delete(t.Context(), service))
	check(t, admin.Get(t.Context(), client.ObjectKeyFromObject(service), service))
	_, err := update(t, service, ranges)
	check(t, err)
}

func TestAForcedApplyDoesNotDeleteTheService(t *testing.T) {
	install(t, "")
	service := create(t, public)
	output, _ := run(t, fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: LoadBalancer, ports: [{port: 80}], loadBalancerSourceRanges: [192.0.2.0/24]}}`, service.Name),
		"kubectl", "apply", "--force", "--timeout=2s", "--filename=-")
	check(t, admin.Get(t.Context(), client.ObjectKeyFromObject(service), service))
	if service.DeletionTimestamp != nil || !strings.Contains(output, rangesFix) {
		t.Errorf("deleted at %v, and kubectl says: %s", service.DeletionTimestamp, output)
	}
}

var wishValues = []string{
	"true", " Yes\n", "false", "OFF", "dİsabled", "", " ", "Internal", "intranet", "private", "fsn1-private", "international", "public", "lb11", "0.0.0.0/0", "0.0.0.0", "127.0.0.1", "fe80::1",
	"10.0.0.5", "110.0.0.5", "172.15.0.1", "172.16.0.1", "192.168.0.1", "192.169.0.1", "100.63.0.1", "100.127.0.1", "100.128.0.1", "2001:db8::1, FD00::5", "fd0::1", "10.0.0.0/8",
}

// wishKeys are those for which the policy must agree with the parser.
func wishKeys() []string {
	keys := []string{
		"cloud.example.com/load-balancer-internal", "loadbalancer.example.com/scheme", "example.com/internal", "private", "lb-public-interface",
		"ROBOTLB_DEFAULT_LB_PUBLIC_INTERFACE", "robotlb/lb-public-interfase", "robotlb/lb_public_interface", "robotlb/lb-public-interface.5432",
		"robotlb.io/lb-public-interface", "robolb/lb-pubilc-interface", "robotlb/no-public-ip", "robotlb/lb-public-interface-disabled",
		"robotlb/balancer-type", "robotlb/lb-private-ip", "hetzner.cloud/internal-load-balancer",
	}
	for id := range annotation.Privacy().Wishes {
		if letters, isName := strings.CutPrefix(id, "~"); isName {
			keys = append(keys, "robotlb/lb-"+letters)
		}
	}
	for _, internal := range annotation.InternalKeys {
		keys = append(keys, internal.Key)
	}
	return keys
}

func isWish(key, value string) bool {
	_, found := annotation.PrivacyWish(map[string]string{key: value})
	return found
}

func TestEachWishForPrivacyIsDenied(t *testing.T) {
	install(t, "")
	service := create(t, public)
	for _, key := range wishKeys() {
		for _, value := range wishValues {
			if !isWish(key, value) {
				continue
			}
			if _, err := update(t, service, withAnnotations(map[string]string{key: value})); err == nil || !strings.Contains(err.Error(), key+" asks") {
				t.Errorf("%s=%q: got %v", key, value, err)
			}
		}
	}
}

func TestNothingElseIsDeniedAsAWish(t *testing.T) {
	install(t, "")
	service, keys := create(t, public), wishKeys()
	generated := rapid.StringMatching(`((robotlb|robot|rbt|robotlb\.io|hetzner\.cloud|load-balancer\.example|example\.com)/)?` +
		`((lb|no|enable|publi?c?|pub|inter(f|n)a(ce|l)|ip|net|private|only|type|robotlb|[a-z]{1,3})[-_.]?){1,4}`)
	for seed := range 400 {
		if key := generated.Example(seed); len(content.IsLabelKey(key)) == 0 {
			keys = append(keys, key)
		}
	}
	for _, value := range wishValues {
		annotations := map[string]string{}
		for _, key := range keys {
			// That key would settle the question for all the others.
			if !isWish(key, value) && key != annotation.PublicInterface.Key() {
				annotations[key] = value
			}
		}
		if _, err := update(t, service, withAnnotations(annotations)); err != nil {
			t.Errorf("with the value %q: %v", value, err)
		}
		// The policy did judge them, and did not give up.
		annotations["robotlb/private"] = "true"
		if _, err := update(t, service, withAnnotations(annotations)); err == nil {
			t.Errorf("a wish passes among %q", slices.Sorted(maps.Keys(annotations)))
		}
	}
}
