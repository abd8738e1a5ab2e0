// Package annotation reads the robotlb/ annotations of a Service. One table
// drives the parsing, the operator's cluster-wide defaults, the hints for
// misspelt keys and the manual's reference page.
package annotation

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"robotlb/internal/balancer"
	"robotlb/internal/notice"
)

// IPMode is the requested value of status.loadBalancer.ingress[].ipMode.
type IPMode string

// The IP modes.
const (
	IPModeAuto  IPMode = "auto"
	IPModeVIP   IPMode = "VIP"
	IPModeProxy IPMode = "Proxy"
)

// DeletionPolicy says what happens to a balancer when its Service is deleted or no longer needs it.
type DeletionPolicy string

// The deletion policies.
const (
	Delete DeletionPolicy = "delete"
	Retain DeletionPolicy = "retain"
)

// NodePort is a port on the nodes: a number, or the name of the Service's port whose nodePort it is.
type NodePort struct {
	Number int
	Name   string
}

// Values holds a value for every key of the table: the built-in default,
// overlaid by the operator's setting, the annotation, and the annotation for
// one port. Times are in seconds.
type Values struct {
	Name        string
	Type        string
	Location    string
	Zone        string
	Algorithm   balancer.Algorithm
	ExtraLabels balancer.Labels
	// SharedBalancer is the group's name as written, in lower case.
	SharedBalancer string
	GuestOf        string

	Network          string
	PrivateIP        netip.Addr
	Subnet           netip.Prefix
	PrivateTargets   bool
	Public           bool
	PublishPrivateIP bool
	PublishIPv6      bool
	Hostname         string
	ReverseDNS       string
	ReverseDNSIPv4   string
	ReverseDNSIPv6   string
	PrimaryIPs       []string
	IPMode           IPMode

	// NodeSelector is nil when there is none.
	NodeSelector       labels.Selector
	Graceful           bool
	DeletionPolicy     DeletionPolicy
	Protect            bool
	IgnoreSourceRanges bool
	AllowInterruption  bool
	AllowAddressChange bool
	Ignore             bool
	Paused             bool

	// Protocol is empty for a port that gets no listener.
	Protocol       balancer.Protocol
	ProxyProtocol  bool
	Certificates   []string
	Domains        []string
	Redirect       bool
	Sticky         bool
	CookieName     string
	CookieLifetime int
	IdleTimeout    int

	// CheckProtocol is empty when it follows from the other check values.
	CheckProtocol       balancer.Protocol
	CheckPort           NodePort
	CheckInterval       int
	CheckTimeout        int
	CheckRetries        int
	CheckPath           string
	CheckHost           string
	CheckStatusCodes    []string
	CheckResponse       string
	CheckTLS            bool
	CheckLocalEndpoints bool

	HCCM HCCMValues

	origins map[Name]Origin
	// broken holds the most specific level at which a key has a value that cannot be used.
	broken map[Name]Level
}

// Level is how specific the source of a value is.
type Level int

// The levels. A higher one overrides a lower one.
const (
	BuiltIn Level = iota
	Cluster
	// Namespace is a default from the policy.
	Namespace
	// HCCM is an annotation of hcloud-cloud-controller-manager, and Service one of robotlb.
	HCCM
	Service
	Port
)

// Origin is where a value came from, so that a message can name what to edit.
type Origin struct {
	Level Level
	// Key is the annotation or the variable as it was written.
	Key  string
	Text string
}

func (o Origin) String() string {
	if o.Level == BuiltIn {
		return fmt.Sprintf("%s (not set)", o.Key)
	}
	return fmt.Sprintf("%s=%s", o.Key, notice.Quote(o.Text))
}

// Origin returns where the value of a key came from.
func (v Values) Origin(name Name) Origin {
	if origin, ok := v.origins[name]; ok {
		return origin
	}
	return Origin{Key: name.Key()}
}

// Annotated reports whether the Service itself set the key.
func (v Values) Annotated(name Name) bool { return v.origins[name].Level >= HCCM }

// Broken reports whether the key's most specific value cannot be used. Its field then holds a less
// specific value, which must not be applied.
func (v Values) Broken(name Name) bool {
	level, broken := v.broken[name]
	return broken && level >= v.origins[name].Level
}

// InvalidParts returns the parts that broken keys belong to.
func (v Values) InvalidParts() balancer.Parts {
	var parts balancer.Parts
	for name := range v.broken {
		if v.Broken(name) {
			parts |= byName[name].Part
		}
	}
	return parts
}

// AnnotatedParts returns the parts for which the Service itself sets some key.
func (v Values) AnnotatedParts() balancer.Parts {
	var parts balancer.Parts
	for name := range v.origins {
		if v.Annotated(name) && !name.picksBalancer() {
			parts |= byName[name].Part
		}
	}
	return parts
}

// AnnotatedKeys lists, sorted, the Service's annotations that decide any of the parts.
func (v Values) AnnotatedKeys(parts balancer.Parts) []string {
	var keys []string
	for name, origin := range v.origins {
		if v.Annotated(name) && !name.picksBalancer() && byName[name].Part.Has(parts) {
			keys = append(keys, origin.Key)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

func (v *Values) markBroken(name Name, level Level) { v.broken = with(v.broken, name, level) }

// with returns a copy with one more entry. Copies of Values share their maps, so those are never changed.
func with[V any](entries map[Name]V, name Name, value V) map[Name]V {
	copied := make(map[Name]V, len(entries)+1)
	maps.Copy(copied, entries)
	copied[name] = value
	return copied
}

// BuiltInDefaults returns the values that hold when nothing is set.
func BuiltInDefaults() Values {
	var values Values
	for _, key := range Table {
		if key.Default == "" {
			continue
		}
		if err := key.field.set(&values, key.Default); err != nil {
			panic(fmt.Sprintf("the table's default for %s is invalid: %v", key.Name, err))
		}
	}
	return values
}

// SetDefault applies one of the operator's cluster-wide defaults.
func (v *Values) SetDefault(key Key, variable, text string) error {
	return v.set(key, Origin{Level: Cluster, Key: variable, Text: text})
}

// SetNamespaceDefault applies a default from the policy. The cluster's subnet belongs to the
// cluster's network, so another network does not inherit it.
func (v *Values) SetNamespaceDefault(key Key, text string) error {
	network := v.Network
	err := v.set(key, Origin{Level: Namespace, Key: "the namespace's default " + string(key.Name), Text: text})
	if network != "" && v.Network != network && v.Origin(Subnet).Level < Namespace {
		v.Subnet = netip.Prefix{}
	}
	return err
}

// BreakNamespaceDefaults makes every key that a policy can give a default Broken, unless the Service sets it.
func (v *Values) BreakNamespaceDefaults() {
	v.broken = map[Name]Level{}
	for _, key := range Table {
		if key.Variable != "" {
			v.broken[key.Name] = Namespace
		}
	}
}

// CheckPlace returns an error if cluster-wide defaults give both a location and a network zone.
func (v Values) CheckPlace() error {
	if location, zone := v.Origin(Location), v.Origin(NetworkZone); min(location.Level, zone.Level) > BuiltIn {
		return fmt.Errorf("%s and %s both set the balancers' location: unset one", location, zone)
	}
	return nil
}

func (v *Values) set(key Key, origin Origin) error { return v.setAs(key, origin.Text, origin) }

// setAs is set for a text that is not spelt as at its origin.
func (v *Values) setAs(key Key, text string, origin Origin) error {
	text, err := clean(text)
	if err != nil || text == "" {
		return err
	}
	if err := key.field.set(v, text); err != nil {
		return err
	}
	v.origins = with(v.origins, key.Name, origin)
	return nil
}

// TurnsOff reports whether the value only disables a feature. Such a value needs no warning where
// the feature does not apply anyway.
func (o Origin) TurnsOff() bool {
	text := strings.TrimSpace(o.Text)
	on, err := boolean.parse(text)
	return err == nil && !on || strings.EqualFold(text, "none")
}
