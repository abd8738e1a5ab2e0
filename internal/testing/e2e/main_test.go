package e2e

import (
	"testing"

	"robotlb/internal/testing/controlplane"
)

var clusters = controlplane.NewPool(8)

func TestMain(m *testing.M) { clusters.Main(m) }
