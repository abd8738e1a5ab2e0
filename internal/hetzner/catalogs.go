package hetzner

import (
	"context"
	"net/url"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"robotlb/internal/balancer"
	"robotlb/internal/plan"
)

// catalogs are the lists that seldom change. Each is read only if some plan needs it.
type catalogs struct {
	networks     *listCache[balancer.Network]
	types        *listCache[balancer.Type]
	locations    *listCache[balancer.Location]
	certificates *listCache[balancer.Certificate]
	primaryIPs   *listCache[balancer.PrimaryIP]
	servers      *listCache[balancer.Server]
}

func newCatalogs(c *Client, pace Pace, primaryIPSelector string) catalogs {
	all := catalogs{
		networks:     catalog(c, pace, "networks", nil, func(p page) []schema.Network { return p.Networks }, toNetwork),
		types:        catalog(c, pace, "load_balancer_types", nil, func(p page) []schema.LoadBalancerType { return p.Types }, toType),
		locations:    catalog(c, pace, "locations", nil, func(p page) []schema.Location { return p.Locations }, toLocation),
		certificates: catalog(c, pace, "certificates", nil, func(p page) []schema.Certificate { return p.Certificates }, c.toCertificate),
		servers:      catalog(c, pace, "servers", nil, func(p page) []schema.Server { return p.Servers }, toServer),
		primaryIPs: catalog(c, pace, "primary_ips", url.Values{"label_selector": {primaryIPSelector}},
			func(p page) []schema.PrimaryIP { return p.PrimaryIPs }, toPrimaryIP),
	}
	if primaryIPSelector == "" {
		// To Hetzner an empty selector means all, and to us none.
		all.primaryIPs.list = func(context.Context) ([]balancer.PrimaryIP, error) { return nil, nil }
	}
	return all
}

func catalog[Raw, T any](c *Client, pace Pace, resource string, query url.Values, items func(page) []Raw, convert func(Raw) (int64, T)) *listCache[T] {
	list := &pager[Raw, T]{client: c, resource: resource, query: query, items: items, convert: convert}
	return &listCache[T]{client: c, pace: pace, list: list.fetch}
}

// Certificates returns the certificates as last known, with no request.
func (c *Client) Certificates() []balancer.Certificate {
	items, _, _ := c.catalogs.certificates.peek(Freshness{})
	return items
}

// invalidateFor drops the lists that a step was planned from, if Hetzner's error code puts them in doubt.
func (c catalogs) invalidateFor(step plan.Step, code string) {
	if code == "cloud_resource_ip_not_allowed" {
		c.servers.invalidate()
	}
	if code != "not_found" && code != "invalid_input" {
		return
	}
	switch step.(type) {
	case plan.Create:
		c.networks.invalidate()
		c.types.invalidate()
		c.certificates.invalidate()
	case plan.Attach:
		c.networks.invalidate()
	case plan.ChangeType:
		c.types.invalidate()
	case plan.AddListener, plan.UpdateListener:
		c.certificates.invalidate()
	}
}
