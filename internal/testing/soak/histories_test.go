package soak

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	gocmp "github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/cluster"
	"robotlb/internal/testing/controlplane"
)

var (
	histories = flag.Int("histories", defaultHistories, "how many histories without groups to run; those with groups and with guests come on top")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first history; 0 draws a fresh one")
	onlySeed  = flag.Uint64("seed", 0, "run only this history, and print its trace")
	onServer  = flag.Int("server-histories", 6, "how many histories to repeat on a real API server")
)

var startingSeed = sync.OnceValue(func() uint64 { return cmp.Or(*firstSeed, 1+rand.Uint64N(1e12)) })

const (
	// maxFailures ends a long run in which one bug shows again and again.
	maxFailures = 40
	// historiesPerGroupHistory applies to long runs. The default run has as many of each kind.
	historiesPerGroupHistory = 6
)

func TestHistories(t *testing.T) {
	t.Run("unshared", func(t *testing.T) {
		playAll(t, unsharedHistory, *histories, unsharedCoverage)
	})
	t.Run("groups", func(t *testing.T) {
		playAll(t, groupHistory, max(*histories/historiesPerGroupHistory, min(*histories, defaultHistories)), groupCoverage)
	})
	t.Run("guests", func(t *testing.T) {
		playAll(t, guestHistory, max(*histories/historiesPerGroupHistory, min(*histories, defaultHistories)), guestCoverage)
	})
}

func playAll(t *testing.T, history func(*world, uint64), count int, usual coverage) {
	if *onlySeed != 0 {
		result := play(t.Context(), history, *onlySeed, newMemory(), true)
		t.Log("\n" + result.trace.String())
		if result.err != nil {
			t.Fatal(result.err)
		}
		return
	}
	// The histories allocate much and keep little, so collecting less often speeds them up.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	began, first := time.Now(), startingSeed()
	t.Logf("%d histories from seed %d; to repeat them: make soak SOAK='-histories %d -first-seed %d'", count, first, *histories, first)
	total, failures := playInParallel(t, history, first, count)
	t.Logf("%s\n%d failed, in %s", total, failures, time.Since(began).Round(time.Second))
	// A history that fails ends early, and the counts of a very short run vary too much to require anything.
	if failures > 0 || total.histories < defaultHistories {
		return
	}
	for _, gap := range usual.gaps(total) {
		t.Errorf("the run covered too little: %s", gap)
	}
}

// playInParallel uses every core. Histories share nothing, so each still replays alone.
func playInParallel(t *testing.T, history func(*world, uint64), first uint64, count int) (total tally, failures int) {
	seeds := make(chan uint64, count)
	for i := range uint64(count) {
		seeds <- first + i
	}
	close(seeds)
	total = newTally()
	var mu sync.Mutex
	record := func(seed uint64, result outcome) (goOn bool) {
		mu.Lock()
		defer mu.Unlock()
		total.add(result.tally)
		if result.err != nil {
			failures++
			t.Errorf("%v\nto replay: go test ./internal/testing/soak -v -run %s -seed %d", result.err, t.Name(), seed)
		}
		return failures < maxFailures
	}
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := range seeds {
				if !record(seed, play(t.Context(), history, seed, newMemory(), false)) {
					return
				}
			}
		})
	}
	workers.Wait()
	return total, failures
}

// The histories are valid only if the in-memory API answers as the real one
// does. Equal traces also show that a seed can be replayed.
func TestSameOnRealAPIServer(t *testing.T) {
	log.SetLogger(logr.Discard())
	plane, err := controlplane.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := plane.Stop(); err != nil {
			t.Error(err)
		}
	})
	plane.Config.QPS = -1
	server, err := cluster.NewClient(plane.Config)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range namespaces {
		if err := server.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
			t.Fatal(err)
		}
	}
	for i := range uint64(*onServer) {
		seed := startingSeed() + i
		inMemory, actual := play(t.Context(), unsharedHistory, seed, newMemory(), true), play(t.Context(), unsharedHistory, seed, server, true)
		if actual.err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, actual.err, actual.trace)
		}
		if diff := gocmp.Diff(inMemory.trace.outline(), actual.trace.outline()); diff != "" {
			t.Fatalf("seed %d went differently (-in memory +API server):\n%s", seed, diff)
		}
	}
}
