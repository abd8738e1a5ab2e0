package hetzner

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	pageSize = 50
	// maxPages stops an API that never names a last page.
	maxPages = 200
)

func pages(items int) int { return max(1, (items+pageSize-1)/pageSize) }

// page is the answer to any list request; only the field asked for is filled.
type page struct {
	Meta         schema.Meta               `json:"meta"`
	Balancers    []schema.LoadBalancer     `json:"load_balancers"`
	Networks     []schema.Network          `json:"networks"`
	Types        []schema.LoadBalancerType `json:"load_balancer_types"`
	Locations    []schema.Location         `json:"locations"`
	Certificates []schema.Certificate      `json:"certificates"`
	PrimaryIPs   []schema.PrimaryIP        `json:"primary_ips"`
	Servers      []schema.Server           `json:"servers"`
}

// pager reads a whole list.
type pager[Raw, T any] struct {
	client   *Client
	resource string
	query    url.Values
	items    func(page) []Raw
	convert  func(Raw) (int64, T)
	// last is the last page as of the previous read.
	last int
}

// fetch reads from the last page to the first. A deletion during the read moves
// later items forward: in this order they are seen twice, where the usual order
// would miss one, and a missed balancer would be taken for absent.
func (p *pager[Raw, T]) fetch(ctx context.Context) ([]T, error) {
	byID := map[int64]T{}
	number, descending := max(p.last, 1), false
	for requests := 0; number >= 1; requests++ {
		raw, pagination, err := p.page(ctx, number)
		if err != nil {
			return nil, err
		}
		if requests > 2*maxPages {
			return nil, p.malformed("its pages do not end")
		}
		if !descending && pagination.NextPage > number {
			number = max(pagination.NextPage, pagination.LastPage)
			continue
		}
		descending = true
		for _, item := range raw {
			id, converted := p.convert(item)
			byID[id] = converted
		}
		if number--; pagination.LastPage > 0 {
			number = min(number, pagination.LastPage)
		}
	}
	p.last = pages(len(byID))
	items := make([]T, 0, len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		items = append(items, byID[id])
	}
	return items, nil
}

func (p *pager[Raw, T]) page(ctx context.Context, number int) ([]Raw, schema.MetaPagination, error) {
	query := url.Values{"page": {strconv.Itoa(number)}, "per_page": {strconv.Itoa(pageSize)}}
	maps.Copy(query, p.query)
	answer, err := call[page](ctx, p.client, request{"list_" + p.resource, http.MethodGet, "/" + p.resource + "?" + query.Encode()})
	if err != nil {
		return nil, schema.MetaPagination{}, err
	}
	raw := p.items(answer)
	if raw == nil {
		// An empty list is []. Anything else must never be taken for "there are none".
		return nil, schema.MetaPagination{}, p.malformed("the answer holds no such list; check ROBOTLB_HCLOUD_ENDPOINT")
	}
	if answer.Meta.Pagination == nil {
		return raw, schema.MetaPagination{}, nil
	}
	return raw, *answer.Meta.Pagination, nil
}

func (p *pager[Raw, T]) malformed(why string) error {
	return &Error{Kind: Unavailable, Doing: "list " + p.resource, Message: why}
}
