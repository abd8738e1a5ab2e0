package balancer

import (
	"crypto/sha256"
	"encoding/hex"
)

// Labels are the labels of a Hetzner resource. Only package owner knows what they mean.
type Labels map[string]string

// LabelPrefix starts the key of every label that robotlb keeps for itself.
const LabelPrefix = "robotlb/"

// Has reports whether the key is present.
func (l Labels) Has(key string) bool {
	_, ok := l[key]
	return ok
}

// Digest returns a short, stable hash of text that does not fit in a label.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// Marker is a label that stands for something that robotlb has made. It is removed once that is gone.
type Marker struct {
	Key string
	// Part is PartCertificates for the managed certificates, PartReverseDNS for the Name, or PartListener for the Port.
	Part Parts
	Name string
	Port int
}

// Includes reports whether all of the other labels are present with their values.
func (l Labels) Includes(other Labels) bool {
	for key, value := range other {
		if l[key] != value {
			return false
		}
	}
	return true
}
