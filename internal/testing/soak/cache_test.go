package soak

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/desired"
)

// The watches. Each keeps its own order, and lags by itself.
const (
	serviceWatch = iota
	nodeWatch
	sliceWatch
	watchCount
)

// cache is a controller.Cache that learns of changes only when they are delivered.
type cache struct {
	settings desired.Settings
	services map[key]*corev1.Service
	nodes    map[string]*corev1.Node
	slices   map[key]*discoveryv1.EndpointSlice
	watches  [watchCount]watch
	// seen is the same nodes and slices in the oracle's terms.
	seen topology
}

type watch []delivery

type delivery struct {
	at time.Time
	// apply returns the Services to wake.
	apply func() []key
}

func (q *watch) deliver() []key {
	first := (*q)[0]
	*q = (*q)[1:]
	return first.apply()
}

func (w *world) listCluster() *cache {
	return &cache{
		settings: w.settings(),
		services: trimAll(w.services, w.settings().TrimService),
		nodes:    trimAll(w.nodes, desired.TrimNode),
		slices:   trimAll(w.slices, desired.TrimSlice),
		seen:     topology{copyMachines(w.machines), maps.Clone(w.slices)},
	}
}

func trimAll[K comparable, T any](objects map[K]*T, trim func(*T) *T) map[K]*T {
	trimmed := make(map[K]*T, len(objects))
	for name, object := range objects {
		trimmed[name] = trim(object)
	}
	return trimmed
}

func (c *cache) Service(k key) (*corev1.Service, bool) {
	service, found := c.services[k]
	return service, found
}

func (c *cache) Services() []*corev1.Service {
	return slices.DeleteFunc(slices.Collect(maps.Values(c.services)), func(service *corev1.Service) bool {
		return !c.settings.MayOwnBalancer(service)
	})
}

func (c *cache) AllServices() []*corev1.Service { return slices.Collect(maps.Values(c.services)) }

// Nodes come in no order, as from an informer.
func (c *cache) Nodes() []*corev1.Node { return slices.Collect(maps.Values(c.nodes)) }

func (c *cache) Slices(service key) []*discoveryv1.EndpointSlice {
	var own []*discoveryv1.EndpointSlice
	for _, slice := range c.slices {
		if desired.ServiceOf(slice) == service {
			own = append(own, slice)
		}
	}
	return own
}

// put stores an object, or with nil removes it.
func put[K comparable, T any](objects map[K]*T, name K, object *T) {
	if object == nil {
		delete(objects, name)
	} else {
		objects[name] = object
	}
}

// sendEvent sends a change down a watch.
func sendEvent[K comparable, T any](w *world, kind int, store map[K]*T, name K, object *T, trim func(*T) *T, trigger func(before, after *T) []key) {
	if object != nil {
		object = trim(object)
	}
	watch := &w.operator.cache.watches[kind]
	*watch = append(*watch, delivery{w.clock.Now().Add(w.lag[kind]), func() []key {
		before := store[name]
		if put(store, name, object); before == nil && object == nil {
			return nil
		}
		return trigger(before, object)
	}})
}

func (w *world) setService(k key, service *corev1.Service) {
	old := w.services[k]
	w.noteEdit(k, service)
	if service == nil && old != nil && (ignored(old) || w.abandoned[string(old.UID)]) {
		w.loseOwnershipProof(k, true)
	}
	if put(w.services, k, service); old == nil || service == nil || !reflect.DeepEqual(old.Spec, service.Spec) {
		w.recheck()
	}
	if w.operator == nil {
		return
	}
	if p := w.operator.current; p != nil && p.key == k {
		p.versions = append(p.versions, service)
	}
	w.superseded = append(w.superseded, serviceVersion{k, old})
	c := w.operator.cache
	sendEvent(w, serviceWatch, c.services, k, service, w.settings().TrimService, w.operator.reconciler.Triggers().Service)
}

// serviceVersion has no Service for a time when there was none.
type serviceVersion struct {
	key     key
	service *corev1.Service
}

// versionsSeen lists what the running reconcile may take a Service to be. It reads its own from the API server, and the others from the cache.
func (w *world) versionsSeen(k key) []*corev1.Service {
	if p := w.operator.current; p.key == k {
		return p.versions
	}
	versions := []*corev1.Service{w.services[k]}
	for _, old := range w.superseded[len(w.superseded)-len(w.operator.cache.watches[serviceWatch]):] {
		if old.key == k {
			versions = append(versions, old.service)
		}
	}
	return versions
}

func (w *world) setNode(m machine) {
	node := m.node()
	w.disturbAll()
	put(w.nodes, m.name(), node)
	if w.recheck(); w.operator == nil {
		return
	}
	c := w.operator.cache
	sendEvent(w, nodeWatch, c.nodes, m.name(), node, desired.TrimNode, func(before, after *corev1.Node) []key {
		c.seen.machines = append(slices.DeleteFunc(c.seen.machines, func(old *machine) bool { return old.number == m.number }), &m)
		return w.operator.reconciler.Triggers().Node(before, after)
	})
}

func (w *world) setSlice(slice *discoveryv1.EndpointSlice) {
	name := client.ObjectKeyFromObject(slice)
	if len(slice.Endpoints) == 0 && w.oneIn(2) {
		slice = nil
	}
	put(w.slices, name, slice)
	if w.recheck(); w.operator == nil {
		return
	}
	c := w.operator.cache
	sendEvent(w, sliceWatch, c.slices, name, slice, desired.TrimSlice, func(before, after *discoveryv1.EndpointSlice) []key {
		put(c.seen.slices, name, slice)
		return w.operator.reconciler.Triggers().Slice(before, after)
	})
}
