// Package slicex has the few functions on slices that the standard library lacks. None changes its argument.
package slicex

import "slices"

// Filter returns the items that keep accepts. Without is the better choice if that is most of them.
func Filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Without returns the items that drop does not accept.
func Without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}

// MatchesFirst returns the items that match and then the others, each in their order.
func MatchesFirst[T any](items []T, matches func(T) bool) []T {
	return slices.Concat(Filter(items, matches), Without(items, matches))
}

// Map returns what convert makes of each item.
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Find returns the first item that matches.
func Find[T any](items []T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return item, false
}

// Count returns how many items match.
func Count[T any](items []T, matches func(T) bool) int {
	count := 0
	for _, item := range items {
		if matches(item) {
			count++
		}
	}
	return count
}
