package ratelimit

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/memo"
)

// allowance says how much recent spending counts as heavy.
type allowance struct {
	// requests is what anyone may have spent lately. Next to a bigger spender it is up to twice as much.
	requests int
	// perMinute is how fast spending is forgotten.
	perMinute float64
}

var (
	// A create and a few changes stay within a Service's allowance.
	serviceAllowance   = allowance{requests: 20, perMinute: 4}
	namespaceAllowance = allowance{requests: 40, perMinute: 8}
	// Many Services can drain the budget although each stays within its allowance. Once all together
	// exceed the first of these while the budget is low, each is held to the second. The first lets
	// one node change through for 200 Services.
	totalAllowance  = allowance{requests: 250, perMinute: 30}
	strictAllowance = allowance{requests: 10, perMinute: 0.5}
	// createsAllowance is for Services that come and go in namespaces of their own, while the budget is low.
	createsAllowance = allowance{requests: 80, perMinute: 8}
	// outageAllowance tells a Service that has an outage now and then from one that flaps.
	outageAllowance = allowance{requests: 6, perMinute: 0.5}
	// overdraftAllowance covers about ten such outages. While all together stay within it, they may overdraw the throttled share by as much.
	overdraftAllowance = allowance{requests: 30, perMinute: 2}
)

const (
	// memoryFactor caps recent spending at a multiple of the allowance, so that it is forgotten in a bounded time.
	memoryFactor = 4
	// changeWeight is the most that one edit, or one change of the nodes, counts for. It may cost a request
	// for every node or every Service, but only what keeps changing should be slowed.
	changeWeight = 10
	// keepDeletedFor is how long the count of a namespace's deleted Services outlasts its last change.
	keepDeletedFor = time.Hour
)

// spending is the recent requests of a Service or a namespace: those missing from its bucket.
type spending struct {
	allowance  allowance
	bucket     *rate.Limiter
	byActivity [activities]int
}

func newSpending(a allowance) spending {
	return spending{allowance: a, bucket: rate.NewLimiter(rate.Limit(a.perMinute/60), memoryFactor*a.requests)}
}

func (s *spending) recent(now time.Time) float64 {
	return float64(s.bucket.Burst()) - s.bucket.TokensAt(now)
}

func (s *spending) add(activity Activity, now time.Time) {
	s.bucket.AllowN(now, 1)
	// Halving lets a new cause overtake one that has ended.
	if s.byActivity[activity]++; s.byActivity[activity] > s.bucket.Burst()/2 {
		for i := range s.byActivity {
			s.byActivity[i] /= 2
		}
	}
}

func (s *spending) exceedsAllowance(now time.Time) bool {
	return s.recent(now) > float64(s.allowance.requests)
}

func (s *spending) mainActivity() Activity {
	return Activity(slices.Index(s.byActivity[:], slices.Max(s.byActivity[:])))
}

type serviceAccount struct {
	spending
	strict, outages spending
	// counted is how many requests have been counted for the desired state with the hash latest.
	latest  memo.Hash
	counted int
	// total counts all requests since the Service appeared.
	total int
	// deleted accounts stay until their spending is forgotten, so that re-creating a Service does not clear it.
	deleted bool
}

// weighs reports whether a request counts as spending. Retries and polls always do, since they have no end of their own.
func (s *serviceAccount) weighs(request TurnRequest) bool {
	if request.Activity == Retrying || request.Activity == Polling {
		return true
	}
	if request.State != s.latest {
		s.latest, s.counted = request.State, 0
	}
	s.counted++
	return s.counted <= changeWeight
}

type namespaceAccount struct {
	spending
	// deletedTotal counts all requests of Services that are gone, and last changed at deletedAt.
	deletedTotal int
	deletedAt    time.Time
}

type nodesAccount struct {
	spending
	// counted is how many requests have been counted since the change with the number latest.
	latest  uint64
	counted int
}

func (n *nodesAccount) count(request TurnRequest, now time.Time) {
	if request.NodeChange > n.latest {
		n.latest, n.counted = request.NodeChange, 0
	}
	if n.counted++; n.counted <= changeWeight {
		n.add(request.Activity, now)
	}
}

// ledger records who has spent what.
type ledger struct {
	services   map[types.NamespacedName]*serviceAccount
	namespaces map[string]*namespaceAccount
	nodes      *nodesAccount
	// whileLow is what everyone has spent while the budget was low.
	whileLow *spending
	// creates is the part of that which went to creating and deleting, outside the namespaces that have spent most.
	creates     *spending
	rareOutages *spending
}

func newLedger() ledger {
	return ledger{
		services: map[types.NamespacedName]*serviceAccount{}, namespaces: map[string]*namespaceAccount{},
		nodes: &nodesAccount{spending: newSpending(namespaceAllowance)}, whileLow: new(newSpending(totalAllowance)),
		creates: new(newSpending(createsAllowance)), rareOutages: new(newSpending(overdraftAllowance)),
	}
}

func (l ledger) open(key types.NamespacedName) {
	if l.services[key] == nil {
		l.services[key] = &serviceAccount{spending: newSpending(serviceAllowance), strict: newSpending(strictAllowance), outages: newSpending(outageAllowance)}
	}
	l.services[key].deleted = false
}

func (l ledger) namespace(name string) *namespaceAccount {
	if l.namespaces[name] == nil {
		l.namespaces[name] = &namespaceAccount{spending: newSpending(namespaceAllowance)}
	}
	return l.namespaces[name]
}

func (l ledger) count(request TurnRequest, budgetLow bool, now time.Time) {
	service, namespace := l.services[request.Service], l.namespace(request.Service.Namespace)
	if service == nil || service.deleted {
		namespace.deletedTotal, namespace.deletedAt = namespace.deletedTotal+1, now
	} else {
		service.total++
	}
	if request.Activity == Routine {
		return
	}
	if budgetLow {
		l.whileLow.add(request.Activity, now)
	}
	if service != nil && !service.weighs(request) {
		return
	}
	if budgetLow && request.Activity == CreatingAndDeleting && !isHeavy(l.namespaces, request.Service.Namespace, now) {
		l.creates.add(request.Activity, now)
	}
	switch {
	case request.NodeChange != 0:
		l.nodes.count(request, now)
	// A Service that is slowed for its own spending does not take its neighbours along.
	case !l.isHeavyService(request.Service, now):
		namespace.add(request.Activity, now)
	}
	if service != nil {
		service.add(request.Activity, now)
		service.strict.add(request.Activity, now)
		if l.isRareOutage(request, now) {
			l.rareOutages.add(request.Activity, now)
		}
		if request.Priority == Outage {
			service.outages.add(request.Activity, now)
		}
	}
}

// isRareOutage reports whether a turn request repairs an outage of a Service that has had hardly any lately.
func (l ledger) isRareOutage(request TurnRequest, now time.Time) bool {
	return request.Priority == Outage && !l.services[request.Service].outages.exceedsAllowance(now)
}

type account interface {
	recent(time.Time) float64
	exceedsAllowance(time.Time) bool
}

// isHeavy reports whether an account is over its allowance, and has spent at least half as much as any other.
func isHeavy[K comparable, A account](accounts map[K]A, key K, now time.Time) bool {
	own, known := accounts[key]
	if !known || !own.exceedsAllowance(now) {
		return false
	}
	limit := 2 * own.recent(now)
	for _, other := range accounts {
		if other.recent(now) > limit {
			return false
		}
	}
	return true
}

func (l ledger) isHeavyService(key types.NamespacedName, now time.Time) bool {
	return isHeavy(l.services, key, now)
}

// throttling returns why a Service is among those that have spent most lately, or nil.
func (l ledger) throttling(request TurnRequest, now time.Time) *Throttling {
	switch key := request.Service; {
	case l.isHeavyService(key, now):
		return &Throttling{TheService, l.services[key].mainActivity()}
	case request.NodeChange != 0 && l.nodes.exceedsAllowance(now):
		return &Throttling{TheNodes, FollowingNodes}
	case request.NodeChange == 0 && isHeavy(l.namespaces, key.Namespace, now):
		return &Throttling{ItsNamespace, l.namespaces[key.Namespace].mainActivity()}
	case l.whileLow.exceedsAllowance(now) && l.services[key].strict.exceedsAllowance(now):
		return &Throttling{ManyServices, l.services[key].mainActivity()}
	case request.Activity == CreatingAndDeleting && l.creates.exceedsAllowance(now):
		return &Throttling{ManyServices, CreatingAndDeleting}
	}
	return nil
}

func (l ledger) close(key types.NamespacedName, now time.Time) {
	service := l.services[key]
	if service == nil || service.deleted {
		return
	}
	if service.total > 0 {
		namespace := l.namespace(key.Namespace)
		namespace.deletedTotal, namespace.deletedAt = namespace.deletedTotal+service.total, now
	}
	service.total, service.deleted = 0, true
	l.prune(now)
}

func (l ledger) prune(now time.Time) {
	maps.DeleteFunc(l.services, func(_ types.NamespacedName, s *serviceAccount) bool { return s.deleted && s.recent(now) <= 0 })
	maps.DeleteFunc(l.namespaces, func(_ string, n *namespaceAccount) bool {
		return n.recent(now) <= 0 && now.Sub(n.deletedAt) > keepDeletedFor
	})
}

func (l ledger) totals() map[types.NamespacedName]int {
	totals := map[types.NamespacedName]int{}
	for key, service := range l.services {
		if !service.deleted {
			totals[key] = service.total
		}
	}
	for name, namespace := range l.namespaces {
		if namespace.deletedTotal > 0 {
			totals[types.NamespacedName{Namespace: name}] = namespace.deletedTotal
		}
	}
	return totals
}
