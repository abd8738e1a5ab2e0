package controller

import (
	"maps"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
)

// trackedService is what a Service has been told. It lives in memory only, and
// only the Service's own reconcile touches it, but for the atomic fields.
type trackedService struct {
	uid    types.UID
	events *eventRecorder
	status writtenStatus
	// leftToHCCMAt is the value of robotlb/reconcile-at while the Service is left to a running HCCM, or nil.
	leftToHCCMAt *string

	ready  atomic.Bool
	paused atomic.Bool
	health atomic.Pointer[balancer.HealthReport]
	// seen is from the last desired state, and queued says that its sync waits for another member's action.
	// Both are unset while the next state is worked out, because that may have missed a change.
	seen   atomic.Pointer[desired.Seen]
	queued atomic.Bool
	// nodeChange is the hetzner.Seq of a node change that no reconcile has followed yet, or 0.
	nodeChange atomic.Uint64
}

// tracker holds the Services that robotlb serves or is releasing.
type tracker struct {
	mu      sync.Mutex
	tracked map[types.NamespacedName]*trackedService
	// released holds the LoadBalancers of other classes that robotlb has released.
	// If the finalizer is on one again, another robotlb has put it there.
	released map[types.NamespacedName]types.UID
	// hccmSightings holds the Services on which the watch has seen HCCM put its finalizer.
	hccmSightings map[types.NamespacedName]types.UID
	others        map[types.NamespacedName]*othersService
}

func newTracker() *tracker {
	return &tracker{
		tracked: map[types.NamespacedName]*trackedService{}, released: map[types.NamespacedName]types.UID{},
		hccmSightings: map[types.NamespacedName]types.UID{}, others: map[types.NamespacedName]*othersService{},
	}
}

// get returns nil for a Service that is not tracked.
func (t *tracker) get(key types.NamespacedName) *trackedService {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tracked[key]
}

func (t *tracker) all() map[types.NamespacedName]*trackedService {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.tracked)
}

func (t *tracker) add(key types.NamespacedName, service *trackedService) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tracked[key] = service
	delete(t.released, key)
}

func (t *tracker) remove(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.tracked, key)
}

func (t *tracker) markReleased(service *corev1.Service) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.released[client.ObjectKeyFromObject(service)] = service.UID
}

// clearGone drops what is remembered of a Service until it is deleted.
func (t *tracker) clearGone(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.released, key)
	delete(t.hccmSightings, key)
	delete(t.others, key)
}

// other returns nil for a Service that was never left to another controller.
func (t *tracker) other(service *corev1.Service) *othersService {
	t.mu.Lock()
	defer t.mu.Unlock()
	if other := t.others[client.ObjectKeyFromObject(service)]; other != nil && other.uid == service.UID {
		return other
	}
	return nil
}

func (t *tracker) addOther(service *corev1.Service, other *othersService) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.others[client.ObjectKeyFromObject(service)] = other
}

func (t *tracker) noteHCCMSighting(service *corev1.Service) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hccmSightings[client.ObjectKeyFromObject(service)] = service.UID
}

func (t *tracker) takeHCCMSighting(service *corev1.Service) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := client.ObjectKeyFromObject(service)
	defer delete(t.hccmSightings, key)
	return t.hccmSightings[key] == service.UID
}

func (t *tracker) wasReleased(service *corev1.Service) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.released[client.ObjectKeyFromObject(service)] == service.UID
}

// noteNodeChange lets all the Services that a node change wakes share one read.
// If each counted from its own reconcile, every round of the workers would need another.
func (t *tracker) noteNodeChange(keys []types.NamespacedName, at hetzner.Seq) {
	for _, key := range keys {
		if service := t.get(key); service != nil {
			service.nodeChange.Store(uint64(at))
		}
	}
}

func (t *tracker) takeNodeChange(key types.NamespacedName) hetzner.Seq {
	if service := t.get(key); service != nil {
		return hetzner.Seq(service.nodeChange.Swap(0))
	}
	return 0
}
