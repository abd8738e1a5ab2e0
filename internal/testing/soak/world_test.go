package soak

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/testing/hetznersim"
)

type key = types.NamespacedName

var (
	epoch      = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	namespaces = []string{"shop", "blog"}
	// Two of them differ only in their namespace.
	allKeys = []key{{Namespace: "shop", Name: "web"}, {Namespace: "blog", Name: "web"}, {Namespace: "shop", Name: "mail"}}
)

// world is one history: a cluster, a Hetzner project, and the operator between them.
type world struct {
	ctx     context.Context
	rand    *rand.Rand
	clock   *clocktesting.FakeClock
	setup   setup
	profile profile
	policy  policyFile
	// keys are the Services that get random edits, and plainKeys all others that the history has had.
	keys, plainKeys []key
	squatters       []key
	// flaps is true in the few histories that may have flappers, since those take long.
	flaps    bool
	flappers []*flapper

	// The cluster as it truly is. Its objects are replaced, never changed. The
	// operator sees nodes and slices only through its cache, so the API holds none.
	api      client.Client
	services map[key]*corev1.Service
	nodes    map[string]*corev1.Node
	topology
	// checksTakeTime is false if every target is healthy at once.
	checksTakeTime bool
	// checksCarryHeader says that the checks of a listener with PROXY protocol send its header too.
	checksCarryHeader bool
	checkReads        checkReads

	// superseded holds the earlier version of a Service for each event that was sent down its watch.
	superseded []serviceVersion

	invariants invariants
	project
	ownership
	replacement
	// handOver is nil until one has begun.
	handOver *handOver
	activeFaults
	// delayed holds every write that was delayed. listsUntilTrusted counts down from a wrong list to the next right one.
	delayed           []delayedWrite
	listsUntilTrusted int
	operator          *process

	tracing bool
	outcome
}

// invariants are checked while a history runs. Histories of groups have their own.
type invariants interface {
	// checkRequest is told whether all earlier writes to the balancer are over.
	checkRequest(request hetznersim.Request, idle bool)
	checkChange(change hetznersim.Change)
	checkServiceWrite(before, after *corev1.Service)
	// isDeleting reports whether a request to delete the balancer may still take effect.
	isDeleting(id int64) bool
}

type outcome struct {
	// err is the first violated invariant.
	err   error
	trace trace
	tally tally
}

func newWorld(ctx context.Context, seed uint64, api client.Client, tracing bool) *world {
	w := &world{
		ctx:       log.IntoContext(ctx, logr.Discard()),
		rand:      rand.New(rand.NewPCG(seed, 0)),
		clock:     clocktesting.NewFakeClock(epoch),
		api:       api,
		services:  map[key]*corev1.Service{},
		nodes:     map[string]*corev1.Node{},
		topology:  topology{slices: map[key]*discoveryv1.EndpointSlice{}},
		ownership: newOwnership(),
		tracing:   tracing,
		outcome:   outcome{tally: newTally()},
	}
	w.invariants = w
	return w
}

// play runs the history of a seed on an API that holds no Services, and leaves none if all goes well.
func play(ctx context.Context, history func(*world, uint64), seed uint64, api client.Client, tracing bool) (result outcome) {
	w := newWorld(ctx, seed, api, tracing)
	defer func() {
		if cause := recover(); cause != nil {
			w.failf("panic: %v\n%s", cause, debug.Stack())
		}
		if result = w.outcome; errors.Is(result.err, errStatedLimit) {
			result.err = nil
		}
	}()
	history(w, seed)
	return w.outcome
}

// unsharedHistory is one in which each Service has a balancer of its own.
func unsharedHistory(w *world, seed uint64) {
	w.populate(seed)
	w.start()
	if len(w.inherited) > 0 {
		w.takeOverAmongFaults()
	}
	w.operateAtRandom()
	w.checkEnding()
}

func (w *world) operateAtRandom() {
	for range 10 + w.rand.IntN(35) {
		w.operate(w.profile.all)
		w.maybeSquat()
		w.run(w.pause())
	}
}

func (w *world) populate(seed uint64) {
	w.keys = allKeys[:1+w.rand.IntN(len(allKeys))]
	w.writeFaultOdds = pick(w, 0, 0, 3, 6)
	w.flaps = w.oneIn(12)
	w.setup.replacesHCCM = w.oneIn(4)
	w.chooseProfile()
	w.chooseSetup()
	w.openProject(seed)
	w.chooseChecks()
	w.addMachines()
	w.maybeLimit()
	for _, k := range w.keys {
		if w.setup.replacesHCCM {
			w.populateForReplacement(k)
			continue
		}
		switch w.rand.IntN(8) {
		case 0, 1:
			w.inheritFromRust(k)
		case 2, 3:
			w.addForeignBalancer(k)
			fallthrough
		default:
			w.createService(k)
		}
	}
}

// pause is mostly short, so that edits arrive while the operator is still working.
func (w *world) pause() time.Duration {
	longest := pick(w, 0, 0, time.Second, 3*time.Second, 10*time.Second, 10*time.Second, 90*time.Second, 2*resync)
	return time.Duration(w.rand.Float64() * float64(longest))
}

func (w *world) failf(format string, args ...any) {
	if w.err == nil {
		w.logf("FAILED")
		w.err = fmt.Errorf(format, args...)
	}
}

// must is for the history's own steps, which have no reason to fail.
func (w *world) must(err error) {
	if err != nil {
		panic(err)
	}
}

func (w *world) oneIn(n int) bool { return w.rand.IntN(n) == 0 }

func pick[T any](w *world, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

func sortedKeys[V any](items map[key]V) []key {
	return slices.SortedFunc(maps.Keys(items), func(a, b key) int { return strings.Compare(a.String(), b.String()) })
}

// operation is something that a user does, or a fault.
type operation struct {
	weight int
	do     func(*world)
}

// profile holds the weights of the operations in one history. If all histories had
// the same weights, few would repeat one operation several times in a row.
type profile struct {
	edits, all []operation
	features   []feature
}

func (w *world) chooseProfile() {
	w.profile.edits = w.skew(slices.Concat(serviceOperations, nodeOperations, consoleOperations))
	if w.setup.replacesHCCM {
		w.profile.edits = append(w.profile.edits, operation{120, editing((*world).editHCCMAnnotation)})
	}
	w.profile.all = slices.Concat(w.profile.edits, w.skew(faultOperations))
	if w.flaps {
		w.profile.all = append(w.profile.all, operation{60, (*world).startFlapping})
	}
	for range 2 + w.rand.IntN(6) {
		w.profile.features = append(w.profile.features, pick(w, features...))
	}
}

func (w *world) skew(operations []operation) []operation {
	skewed := slices.Clone(operations)
	for i := range skewed {
		skewed[i].weight *= pick(w, 1, 1, 4, 4, 4, 20)
	}
	return skewed
}

func (w *world) operate(among []operation) {
	total := 0
	for _, op := range among {
		total += op.weight
	}
	draw := w.rand.IntN(total)
	for _, op := range among {
		if draw -= op.weight; draw < 0 {
			w.tally.operations++
			op.do(w)
			return
		}
	}
}
