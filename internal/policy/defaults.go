package policy

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/notice"
	"robotlb/internal/spelling"
)

// writtenDefault is a default whose text has yet to be checked.
type writtenDefault struct {
	Default
	node *yaml.Node
}

// readDefaults returns the defaults in the order of the annotation table.
func readDefaults(v value) ([]writtenDefault, error) {
	entries, err := v.entries()
	if err != nil {
		return nil, err
	}
	byName := map[annotation.Name]writtenDefault{}
	for _, e := range entries {
		key, err := defaultKey(e.key)
		if err != nil {
			return nil, err
		}
		if first, repeated := byName[key.Name]; repeated {
			return nil, errorAt(e.key, "the default of %s is already set on line %d; keep one", key.Name, first.node.Line)
		}
		text, err := e.text()
		if text = strings.TrimSpace(text); err != nil || text == "" {
			return nil, e.mustBe("text as in the annotation (" + key.Allowed() + ")")
		}
		byName[key.Name] = writtenDefault{Default{key, text}, e.key}
	}
	var defaults []writtenDefault
	for _, key := range annotation.Table {
		if d, set := byName[key.Name]; set {
			defaults = append(defaults, d)
		}
	}
	return defaults, nil
}

func defaultKey(written *yaml.Node) (annotation.Key, error) {
	name, _, perPort := strings.Cut(strings.TrimPrefix(strings.ToLower(written.Value), annotation.Prefix), ".")
	i := slices.IndexFunc(annotation.Table, func(key annotation.Key) bool { return string(key.Name) == name })
	switch {
	case i < 0:
		names := namesWithDefaults()
		return annotation.Key{}, errorAt(written, "defaults has no key %s; the nearest is %s", notice.Quote(written.Value), names[spelling.Nearest(name, names)])
	case annotation.Table[i].Variable == "":
		return annotation.Key{}, errorAt(written, "%s has no cluster-wide default, so a rule cannot give one; set it on each Service", name)
	case perPort:
		return annotation.Key{}, errorAt(written, "a default cannot be for one port, as %s is; write %s", notice.Quote(written.Value), name)
	}
	return annotation.Table[i], nil
}

func namesWithDefaults() []string {
	var names []string
	for _, key := range annotation.Table {
		if key.Variable != "" {
			names = append(names, string(key.Name))
		}
	}
	return names
}

var builtInDefaults = annotation.BuiltInDefaults()

// checkDefaults rejects the defaults that would fail every Service that relies on them.
func checkDefaults(written []writtenDefault, limits Limits) ([]Default, error) {
	var defaults []Default
	values := builtInDefaults
	for _, d := range written {
		name := d.Key.Name
		if err := values.SetDefault(d.Key, string(name), d.Text); err != nil {
			return nil, errorAt(d.node, "the default %s=%s is invalid: %v", name, notice.Quote(d.Text), err)
		}
		if min(values.Origin(annotation.Location).Level, values.Origin(annotation.NetworkZone).Level) > annotation.BuiltIn {
			return nil, errorAt(d.node, "the defaults %s and %s both set the balancers' location; keep one", annotation.Location, annotation.NetworkZone)
		}
		if limit, denied := denial(name, values, limits); denied {
			return nil, errorAt(d.node, "the default %s is denied by the same rule (%s); change one of them", values.Origin(name), limit)
		}
		defaults = append(defaults, d.Default)
	}
	return defaults, nil
}

// denial returns the limit on a key, and whether it is certain to deny the key's value. A network or a
// certificate may be named in one place and given by ID in the other, so only an empty list is certain.
func denial(name annotation.Name, values annotation.Values, limits Limits) (limit string, denied bool) {
	denies := func(kind Kind, value string) bool {
		return limits.Judge(Ask{Kind: kind, Value: value}, balancer.Project{}) != nil
	}
	switch name {
	case annotation.BalancerType:
		return "types: " + limits.Types.String(), limits.Types.None() || values.Type != balancer.AutoType && denies(Type, values.Type)
	case annotation.Location:
		return "locations: " + limits.Locations.String(), denies(Location, values.Location)
	case annotation.Network:
		return "networks: none", values.Network != "" && limits.Networks.None()
	case annotation.Certificates:
		return "certificates: none", len(values.Certificates) > 0 && limits.Certificates.None()
	case annotation.PublicInterface:
		return "public: false", values.Public && denies(Public, "")
	case annotation.DeletionPolicyName:
		return "retain: false", values.DeletionPolicy == annotation.Retain && denies(Retain, "")
	case annotation.DeleteProtection:
		return "retain: false", values.Protect && denies(Retain, "")
	default:
		return "", false
	}
}
