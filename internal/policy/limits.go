package policy

import (
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
)

func allowed(readItem func(value) (string, error)) func(value) (Allowed, error) {
	return func(v value) (Allowed, error) {
		items, err := list(v, readItem)
		return Allowed{Limited: true, Items: items}, err
	}
}

// asAnnotation reads an item as a Service's annotation is read, so that both have the same spelling
// when they are compared. It returns zero values for an invalid item.
func asAnnotation(v value, name annotation.Name) annotation.Values {
	var values annotation.Values
	text, err := v.text()
	key := annotation.Table[slices.IndexFunc(annotation.Table, func(key annotation.Key) bool { return key.Name == name })]
	if err != nil || values.SetDefault(key, v.name, text) != nil {
		return annotation.Values{}
	}
	return values
}

func readType(v value) (string, error) {
	switch name := asAnnotation(v, annotation.BalancerType).Type; name {
	case "":
		return "", v.mustBe("a type such as lb11")
	case balancer.AutoType:
		return "", errorAt(v.node, "auto is not a type; list the types that it may pick from, such as [lb11, lb21]")
	default:
		return name, nil
	}
}

func readLocation(v value) (string, error) {
	name := asAnnotation(v, annotation.Location).Location
	if name == "" {
		return "", v.mustBe("a location such as fsn1")
	}
	return name, nil
}

func readDomain(v value) (string, error) {
	domains := asAnnotation(v, annotation.CertificateDomains).Domains
	if len(domains) != 1 {
		return "", v.mustBe(`one domain such as example.com or "*.example.com"`)
	}
	return domains[0], nil
}

// readReference reads the name or the ID of something in the Hetzner project. A name may hold a star,
// as that of a wildcard certificate often does, so only a lone star is taken for a mistake.
func readReference(v value) (string, error) {
	switch name := asAnnotation(v, annotation.Network).Network; name {
	case "":
		return "", v.mustBe("a name or an ID (write [] to allow none)")
	case "*":
		return "", errorAt(v.node, "%s cannot be a glob; leave the list out to allow all", v.name)
	default:
		return name, nil
	}
}

func readPrimaryIP(v value) (string, error) {
	reference, err := readReference(v)
	// An IPv6 address has many spellings, and items are compared as text.
	if address, notAddress := netip.ParseAddr(reference); notAddress == nil {
		reference = address.String()
	}
	return reference, err
}

func readSharedBalancer(v value) (string, error) {
	name, err := v.text()
	if err != nil || name == "" || len(content.IsLabelValue(name)) > 0 {
		return "", v.mustBe(`a name such as databases, without "cluster:"`)
	}
	return strings.ToLower(name), nil
}

// readDenial reads a permission and negates it, because the zero Limits must allow everything.
func readDenial(v value) (bool, error) {
	permitted, err := v.boolean()
	return !permitted, err
}

func readMaximum(v value) (*int, error) {
	n, err := v.count()
	return &n, err
}
