package ratelimit

import (
	"slices"
	"time"
)

// window holds the times of the last minute's requests, oldest first.
type window []time.Time

func (w *window) add(now time.Time) {
	*w = append(slices.DeleteFunc(*w, func(at time.Time) bool { return now.Sub(at) >= time.Minute }), now)
}

// untilAtMost returns how long it takes until the last minute has had no more than so many requests.
func (w *window) untilAtMost(requests int, now time.Time) time.Duration {
	excess := len(*w) - max(requests, 0)
	if excess <= 0 {
		return 0
	}
	return max((*w)[excess-1].Add(time.Minute).Sub(now), 0)
}
