package upgrade

import (
	"testing"

	"robotlb/internal/testing/controlplane"
)

var clusters = controlplane.NewPool(2)

func TestMain(m *testing.M) { clusters.Main(m) }
