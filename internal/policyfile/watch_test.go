package policyfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	clocktesting "k8s.io/utils/clock/testing"

	"robotlb/internal/policy"
)

// watched is a ConfigMap volume with a running Watch. It must be made in a synctest bubble.
type watched struct {
	t      *testing.T
	dir    string
	source *Source
	clock  *clocktesting.FakeClock

	mu      sync.Mutex
	refusal error
	errors  []string
	changes int
}

// state is what the rest of the operator can see of a Source.
type state struct {
	rules, changes, errors int
	failing                bool
}

func watch(t *testing.T, text string) *watched {
	w := &watched{t: t, dir: t.TempDir(), clock: clocktesting.NewFakeClock(time.Now())}
	path := filepath.Join(w.dir, "policy.yaml")
	check(t, os.Symlink("..data/policy.yaml", path))
	w.publish(text)
	var err error
	w.source, err = Load(path)
	check(t, err)
	logger := funcr.New(func(_, line string) {
		if strings.Contains(line, `"error"=`) {
			w.locked(func() { w.errors = append(w.errors, line) })
		}
	}, funcr.Options{})
	accept := func(*policy.Policy) (err error) {
		w.locked(func() { err = w.refusal })
		return err
	}
	go w.source.Watch(logr.NewContext(t.Context(), logger), w.clock, accept, func() { w.locked(func() { w.changes++ }) })
	return w
}

func (w *watched) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// publish swaps the directory's symlink, as the kubelet does.
func (w *watched) publish(text string) {
	next := filepath.Join(w.dir, "..next")
	check(w.t, os.Symlink(filepath.Dir(writeFile(w.t, text)), next))
	check(w.t, os.Rename(next, filepath.Join(w.dir, "..data")))
}

func (w *watched) expectAfter(intervals int, want state) {
	w.t.Helper()
	for range intervals {
		synctest.Wait()
		w.clock.Step(Interval)
	}
	synctest.Wait()
	var got state
	w.locked(func() { got = state{w.source.Policy().Len(), w.changes, len(w.errors), w.source.Failing()} })
	if got != want {
		w.t.Fatalf("got %+v, want %+v; errors: %q", got, want, w.errors)
	}
}

func TestChangeIsPickedUpOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, oneRule)
		w.expectAfter(2, state{rules: 1})
		w.publish(twoRules)
		w.expectAfter(1, state{rules: 2, changes: 1})
		w.expectAfter(2, state{rules: 2, changes: 1})
		w.publish("rules: []")
		w.expectAfter(1, state{changes: 2})
	})
}

func TestLastGoodPolicyStays(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(*watched)
		want  string
	}{
		"bad content":   {func(w *watched) { w.publish(misspelt) }, "line 3"},
		"emptied":       {func(w *watched) { w.publish("") }, "rules: []"},
		"only comments": {func(w *watched) { w.publish("# Tenants\n") }, "rules: []"},
		"missing":       {func(w *watched) { check(w.t, os.Remove(filepath.Join(w.dir, "..data"))) }, "no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := watch(t, oneRule)
				test.spoil(w)
				w.expectAfter(3, state{rules: 1, errors: 1, failing: true})
				if !strings.Contains(w.errors[0], test.want) || !strings.Contains(w.errors[0], "ROBOTLB_POLICY_FILE") {
					t.Errorf("logged %s, want the variable and %q", w.errors[0], test.want)
				}
				w.publish(oneRule)
				w.expectAfter(1, state{rules: 1, errors: 1})
				test.spoil(w)
				w.expectAfter(1, state{rules: 1, errors: 2, failing: true})
			})
		})
	}
}

func TestRefusedPolicyIsOfferedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, oneRule)
		w.publish(twoRules)
		for i, refusal := range []error{errors.New("forbidden"), errors.New("timed out")} {
			w.locked(func() { w.refusal = refusal })
			w.expectAfter(2, state{rules: 1, errors: i + 1, failing: true})
		}
		w.locked(func() { w.refusal = nil })
		w.expectAfter(1, state{rules: 2, changes: 1, errors: 2})
	})
}
