package upgrade

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/testing/controlplane"
)

var (
	plane *controlplane.ControlPlane
	// kube has every RBAC permission, and no cache.
	kube client.Client
)

func TestMain(m *testing.M) {
	controlplane.RunShared(client.Options{FieldOwner: "user"}, func(started *controlplane.ControlPlane, admin client.Client) {
		plane, kube = started, admin
		m.Run()
	})
}
