package balancer

import "time"

// Traffic counts the bytes of the current billing period. In and Out are nil until Hetzner has counted any.
type Traffic struct {
	In, Out *uint64
	// Included is how much may go out at no extra cost.
	Included uint64
}

// Series is one of the time series that Hetzner records for a whole balancer, in the API's spelling.
type Series string

// The series. Bandwidth is in bytes a second.
const (
	OpenConnections      Series = "open_connections"
	ConnectionsPerSecond Series = "connections_per_second"
	RequestsPerSecond    Series = "requests_per_second"
	BandwidthIn          Series = "bandwidth.in"
	BandwidthOut         Series = "bandwidth.out"
)

// Sample is one value of a Series.
type Sample struct {
	Time  time.Time `json:"time"`
	Value float64   `json:"value"`
}
