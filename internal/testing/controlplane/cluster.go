package controlplane

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// ownService is the one that the API server makes for itself.
var ownService = client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}

// Cluster is a control plane that one test has to itself.
type Cluster struct {
	*ControlPlane
	// Admin has every RBAC permission, no cache and no rate limit.
	Admin       client.Client
	AdminConfig *rest.Config
}

// StartCluster starts a cluster that ends with the test.
func StartCluster(t *testing.T) Cluster {
	t.Helper()
	log.SetLogger(logr.Discard())
	cluster, err := startCluster(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	return cluster
}

func startCluster(ctx context.Context) (Cluster, error) {
	plane, err := Start()
	if err != nil {
		return Cluster{}, err
	}
	config := rest.CopyConfig(plane.Config)
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	admin, err := client.New(config, client.Options{FieldOwner: "user"})
	if err == nil {
		// The API server creates these some time after it begins to answer.
		err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
			err := admin.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &corev1.Namespace{})
			if err == nil {
				err = admin.Get(ctx, ownService, &corev1.Service{})
			}
			return err == nil, client.IgnoreNotFound(err)
		})
	}
	if err != nil {
		return Cluster{}, errors.Join(err, plane.Stop())
	}
	return Cluster{plane, admin, config}, nil
}

func (c Cluster) empty(ctx context.Context) error {
	for _, list := range []client.ObjectList{&corev1.ServiceList{}, &corev1.NodeList{}, &discoveryv1.EndpointSliceList{}} {
		if err := c.Admin.List(ctx, list); err != nil {
			return err
		}
		if err := meta.EachListItem(list, func(item runtime.Object) error { return c.remove(ctx, item.(client.Object)) }); err != nil {
			return err
		}
	}
	return nil
}

func (c Cluster) remove(ctx context.Context, object client.Object) error {
	// The API server would create it again, in the middle of a later test.
	if client.ObjectKeyFromObject(object) == ownService {
		return nil
	}
	if len(object.GetFinalizers()) > 0 {
		if err := c.Admin.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))); err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(c.Admin.Delete(ctx, object))
}
