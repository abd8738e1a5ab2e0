package operator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/desired"
)

func cacheOptions(settings desired.Settings) cache.Options {
	// An object may pass through here twice.
	trim := func(object runtime.Object) runtime.Object {
		switch object := object.(type) {
		case *corev1.Service:
			return settings.TrimService(object)
		case *corev1.Node:
			return desired.TrimNode(object)
		case *discoveryv1.EndpointSlice:
			return desired.TrimSlice(object)
		case *corev1.Namespace:
			return desired.TrimNamespace(object)
		}
		return object
	}
	return cache.Options{
		DefaultTransform: func(item any) (any, error) {
			if object, ok := item.(runtime.Object); ok {
				return trim(object), nil
			}
			return item, nil
		},
		NewInformer: func(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			return toolscache.NewSharedIndexInformer(inPages(source, trim), kind, resync, indexers)
		},
	}
}

// informers is a controller.Cache straight on the informers' stores. The
// manager's client would copy every Node in every reconcile.
type informers struct {
	services, nodes, slices toolscache.SharedIndexInformer
}

// index is the one index that each store has beside its keys.
const index = "robotlb"

func newInformers(ctx context.Context, shared cache.Cache, settings desired.Settings) (*informers, error) {
	services, servicesErr := informerFor(ctx, shared, &corev1.Service{}, func(service *corev1.Service) []string {
		if !settings.MayOwnBalancer(service) {
			return nil
		}
		return []string{index}
	})
	nodes, nodesErr := informerFor(ctx, shared, &corev1.Node{}, func(*corev1.Node) []string { return nil })
	slices, slicesErr := informerFor(ctx, shared, &discoveryv1.EndpointSlice{}, func(slice *discoveryv1.EndpointSlice) []string {
		return []string{desired.ServiceOf(slice).String()}
	})
	return &informers{services, nodes, slices}, errors.Join(servicesErr, nodesErr, slicesErr)
}

func informerFor[T client.Object](ctx context.Context, shared cache.Cache, kind T, indexBy func(T) []string) (toolscache.SharedIndexInformer, error) {
	indexed, err := sharedInformer(ctx, shared, kind)
	if err != nil {
		return nil, err
	}
	return indexed, indexed.AddIndexers(toolscache.Indexers{index: func(item any) ([]string, error) {
		if object, ok := item.(T); ok {
			return indexBy(object), nil
		}
		return nil, nil
	}})
}

func sharedInformer(ctx context.Context, shared cache.Cache, kind client.Object) (toolscache.SharedIndexInformer, error) {
	informer, err := shared.GetInformer(ctx, kind)
	if err != nil {
		return nil, err
	}
	indexed, ok := informer.(toolscache.SharedIndexInformer)
	if !ok {
		return nil, fmt.Errorf("the informer for %T has no store", kind)
	}
	return indexed, nil
}

func (i *informers) Service(key types.NamespacedName) (*corev1.Service, bool) {
	item, _, _ := i.services.GetStore().GetByKey(key.String())
	service, found := item.(*corev1.Service)
	return service, found
}

func (i *informers) Services() []*corev1.Service { return lookUp[*corev1.Service](i.services, index) }

func (i *informers) AllServices() []*corev1.Service {
	return typed[*corev1.Service](i.services.GetStore().List())
}

func (i *informers) Nodes() []*corev1.Node { return typed[*corev1.Node](i.nodes.GetStore().List()) }

func (i *informers) Slices(service types.NamespacedName) []*discoveryv1.EndpointSlice {
	return lookUp[*discoveryv1.EndpointSlice](i.slices, service.String())
}

// synced is the readiness check. It says nothing of Hetzner or of who leads:
// neither is fixed by taking the Pod out, and both would stall a rollout.
func (i *informers) synced(*http.Request) error {
	if i.services.HasSynced() && i.nodes.HasSynced() && i.slices.HasSynced() {
		return nil
	}
	return errors.New("the Services, Nodes and EndpointSlices are not all read yet")
}

func lookUp[T client.Object](informer toolscache.SharedIndexInformer, value string) []T {
	// The only error is a missing index, which newInformers rules out.
	items, _ := informer.GetIndexer().ByIndex(index, value)
	return typed[T](items)
}

func typed[T client.Object](items []any) []T {
	objects := make([]T, 0, len(items))
	for _, item := range items {
		if object, ok := item.(T); ok {
			objects = append(objects, object)
		}
	}
	return objects
}
