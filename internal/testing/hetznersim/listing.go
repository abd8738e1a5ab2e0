package hetznersim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	defaultPerPage = 25
	maxPerPage     = 50
	maxNameLength  = 128
)

// identity is what every kind of resource is filtered and sorted by.
type identity struct {
	id      int64
	name    string
	labels  map[string]string
	created time.Time
}

type resource interface {
	identity() identity
}

func byID[T any](items map[int64]T) []T {
	sorted := make([]T, 0, len(items))
	for _, id := range slices.Sorted(maps.Keys(items)) {
		sorted = append(sorted, items[id])
	}
	return sorted
}

// checkIdentity validates the name and labels of a new or changed resource.
func checkIdentity[T resource](own identity, others map[int64]T) *apiError {
	if own.name == "" || utf8.RuneCountInString(own.name) > maxNameLength || own.name != strings.TrimSpace(own.name) {
		return invalid("name", "must be 1 to %d characters with no space at either end", maxNameLength)
	}
	if err := checkLabels(own.labels); err != nil {
		return err
	}
	for id, other := range others {
		if id != own.id && other.identity().name == own.name {
			return nameTaken()
		}
	}
	return nil
}

// updateRequest is the body of a PUT.
type updateRequest struct {
	Name   *string           `json:"name"`
	Labels map[string]string `json:"labels"`
}

func (req updateRequest) applyTo(name *string, labels *map[string]string) {
	assign(name, req.Name)
	if req.Labels != nil {
		*labels = req.Labels
	}
}

func assign[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}

func get[T, W any](c *call, key string, items map[int64]T, render func(T) W) answer {
	item, ok := items[c.id]
	if !ok {
		return notFound(key, c.id).answer()
	}
	return reply(http.StatusOK, object{key: render(item)})
}

// list answers with one page of the items that pass the request's filters.
func list[T resource, W any](c *call, key string, items []T, render func(T) W) answer {
	sel, err := parseSelector(c.query.Get("label_selector"))
	if err != nil {
		return err.answer()
	}
	name := c.query.Get("name")
	items = slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		id := item.identity()
		return (name != "" && id.name != name) || !sel.matches(id.labels)
	})
	if err := sortBy(c, items, orderings, T.identity); err != nil {
		return err.answer()
	}
	return page(c, key, items, render)
}

var orderings = map[string]func(a, b identity) int{
	"id":      func(a, b identity) int { return cmp.Compare(a.id, b.id) },
	"name":    func(a, b identity) int { return cmp.Compare(a.name, b.name) },
	"created": func(a, b identity) int { return a.created.Compare(b.created) },
}

// excludes reports whether the request filters by a parameter and omits the value.
func (c *call) excludes(parameter, value string) bool {
	return c.query.Has(parameter) && !slices.Contains(c.query[parameter], value)
}

// sortBy applies the request's sort parameters, with the first as the primary key.
func sortBy[T, K any](c *call, items []T, orders map[string]func(a, b K) int, key func(T) K) *apiError {
	for _, order := range slices.Backward(c.query["sort"]) {
		field, direction, _ := strings.Cut(order, ":")
		sign := map[string]int{"": 1, "asc": 1, "desc": -1}[direction]
		compare := orders[field]
		if compare == nil || sign == 0 {
			return invalid("sort", "cannot sort by %q", order)
		}
		slices.SortStableFunc(items, func(a, b T) int { return sign * compare(key(a), key(b)) })
	}
	return nil
}

type pagination struct {
	Page         int  `json:"page"`
	PerPage      int  `json:"per_page"`
	PreviousPage *int `json:"previous_page"`
	NextPage     *int `json:"next_page"`
	LastPage     int  `json:"last_page"`
	TotalEntries int  `json:"total_entries"`
}

func page[T, W any](c *call, key string, items []T, render func(T) W) answer {
	p := pagination{
		Page:         positiveOr(c.query.Get("page"), 1),
		PerPage:      min(positiveOr(c.query.Get("per_page"), defaultPerPage), maxPerPage),
		TotalEntries: len(items),
	}
	p.LastPage = max(1, (len(items)+p.PerPage-1)/p.PerPage)
	p.PreviousPage = nullIfZero(p.Page - 1)
	if p.Page < p.LastPage {
		p.NextPage = new(p.Page + 1)
	}
	shown := []W{}
	if p.Page <= p.LastPage {
		for _, item := range items[(p.Page-1)*p.PerPage : min(p.Page*p.PerPage, len(items))] {
			shown = append(shown, render(item))
		}
	}
	return reply(http.StatusOK, object{key: shown, "meta": object{"pagination": p}})
}

func positiveOr(text string, fallback int) int {
	if n, err := strconv.Atoi(text); err == nil && n > 0 {
		return n
	}
	return fallback
}

func nullIfZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// stamp gives a time the API's precision.
func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

func idsWhere[T any](items map[int64]T, wanted func(T) bool) []int64 {
	ids := []int64{}
	for id, item := range items {
		if wanted(item) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
