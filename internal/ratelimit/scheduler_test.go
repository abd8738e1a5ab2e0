package ratelimit_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/ratelimit"
	"robotlb/internal/testing/hetznersim"
)

// requestsPerTurn stands for a read, a write and a poll.
const requestsPerTurn = 3

type scheduled struct {
	fixture
	scheduler *ratelimit.Scheduler
}

// newScheduled returns a scheduler that has seen an answer with so many requests left.
func newScheduled(t *testing.T, remaining int) scheduled {
	f := newFixture(t, hetznersim.Switches{})
	f.sim.SetRemaining(remaining + 1)
	f.mustPass()
	return scheduled{f, ratelimit.NewScheduler(f.gate)}
}

func key(service string) types.NamespacedName {
	namespace, name, _ := strings.Cut(service, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

func request(service string, priority ratelimit.Priority) ratelimit.TurnRequest {
	return ratelimit.TurnRequest{Service: key(service), Priority: priority, Activity: ratelimit.FollowingNodes, Cost: requestsPerTurn}
}

var edits atomic.Int64

// try spends a whole turn if it gets one, and otherwise returns the wait.
func (s scheduled) try(c ratelimit.TurnRequest) *ratelimit.WaitError {
	s.t.Helper()
	// Each turn follows from another edit.
	c.State = sha256.Sum256(fmt.Append(nil, edits.Add(1)))
	turn, wait := s.scheduler.Admit(c)
	if wait != nil {
		return wait
	}
	defer turn.End()
	for range requestsPerTurn {
		request, err := http.NewRequestWithContext(ratelimit.WithTurn(s.t.Context(), turn), http.MethodGet, hetznersim.Endpoint+"/locations", nil)
		if err != nil {
			s.t.Fatal(err)
		}
		request.Header.Set("Authorization", "Bearer "+hetznersim.DefaultToken)
		response, err := s.gate.RoundTrip(request)
		if err != nil {
			s.t.Fatalf("the turn of %s ran into: %v", c.Service, err)
		}
		_ = response.Body.Close()
	}
	return nil
}

// serve repeats each turn request whenever its wait is over, until it has had one turn. It returns the Services in the order of their turns.
func (s scheduled) serve(requests ...ratelimit.TurnRequest) (order []string) {
	s.t.Helper()
	due := make([]time.Time, len(requests))
	for end := s.clock.Now().Add(10 * time.Minute); len(order) < len(requests); s.clock.Step(50 * time.Millisecond) {
		if s.clock.Now().After(end) {
			s.t.Fatalf("only %v got a turn", order)
		}
		for i, c := range requests {
			if due[i].After(s.clock.Now()) {
				continue
			}
			if wait := s.try(c); wait != nil {
				due[i] = s.clock.Now().Add(wait.Wait)
			} else {
				due[i], order = end, append(order, c.Service.String())
			}
		}
	}
	return order
}

// flap makes all turn requests every two seconds, with the budget held below half, and counts the requests of each Service.
func (s scheduled) flap(d time.Duration, requests ...ratelimit.TurnRequest) (spent map[string]int, total int) {
	spent = map[string]int{}
	for range d / (2 * time.Second) {
		s.sim.SetRemaining(1000)
		for _, c := range requests {
			if s.try(c) == nil {
				spent[c.Service.String()] += requestsPerTurn
				total += requestsPerTurn
			}
		}
		s.clock.Step(2 * time.Second)
	}
	return spent, total
}

func TestNothingWaitsUntilHalfOfTheBudgetIsSpent(t *testing.T) {
	s := newScheduled(t, hetznersim.RequestsPerHour-1)
	var wait *ratelimit.WaitError
	for wait == nil {
		wait = s.try(request("shop/web", ratelimit.Change))
	}
	if left := s.sim.Remaining(); left > 1800 || left < 1790 {
		t.Errorf("the first wait came with %d requests left", left)
	}
	if want := (ratelimit.Throttling{Activity: ratelimit.FollowingNodes}); wait.Throttling == nil || *wait.Throttling != want {
		t.Errorf("the throttling is %+v", wait.Throttling)
	}
}

func TestHeavySpendersShareThirtyRequestsAMinuteAndNoneStarves(t *testing.T) {
	for name, pattern := range map[string]string{"a namespace each": "team-%d/web", "one namespace": "shop/web-%d"} {
		t.Run(name, func(t *testing.T) {
			s := newScheduled(t, 1000)
			var requests []ratelimit.TurnRequest
			for i := range 20 {
				requests = append(requests, request(fmt.Sprintf(pattern, i), ratelimit.Priority(i%3)))
			}
			s.flap(2*time.Minute, requests...)
			served := map[string]int{}
			for minute := range 60 {
				spent, total := s.flap(time.Minute, requests...)
				if maps.Copy(served, spent); total > 30 || total == 0 {
					t.Fatalf("%d requests in minute %d", total, minute)
				}
			}
			if len(served) != len(requests) {
				t.Errorf("only %v got a turn in an hour", served)
			}
		})
	}
}

func TestQuietServicesDoNotWaitForTheirNeighbours(t *testing.T) {
	s := newScheduled(t, 1000)
	s.flap(5*time.Minute, request("shop/flapping", ratelimit.Outage))
	var churn ratelimit.TurnRequest
	for i := range 100 {
		churn = request(fmt.Sprint("ci/job-", i), ratelimit.Change)
		churn.Activity = ratelimit.CreatingAndDeleting
		s.flap(2*time.Second, churn)
	}
	if wait := s.try(churn); wait == nil || *wait.Throttling != (ratelimit.Throttling{Spender: ratelimit.ItsNamespace, Activity: ratelimit.CreatingAndDeleting}) {
		t.Errorf("a new name in the namespace got %+v", wait)
	}
	for _, quiet := range []string{"other/web", "shop/web", "ci/web"} {
		for range 2 {
			if wait := s.try(request(quiet, ratelimit.Change)); wait != nil {
				t.Errorf("%s waits for %v", quiet, wait.Wait)
			}
		}
	}
}

func TestAFlappingServiceLeavesItsQuietNeighboursTheirShare(t *testing.T) {
	s := newScheduled(t, 1000)
	bigSpender, flapper := request("other/forced", ratelimit.Change), request("ci/flapping", ratelimit.Outage)
	// Beside a bigger spender, the flapping Service is throttled for its namespace and not for itself.
	s.sim.SetRemaining(3000)
	for i := range 30 {
		s.serve(bigSpender, request(fmt.Sprint("ci/job-", i), ratelimit.Change))
	}
	s.flap(90*time.Second, bigSpender, flapper)
	for range 2 {
		if wait := s.try(request("ci/web", ratelimit.Cleanup)); wait != nil {
			t.Errorf("the quiet Service waits for %v", wait.Wait)
		}
	}
}

func TestABurstOfNeighboursStaysWithinThirtyAMinuteAndDelaysNoOutage(t *testing.T) {
	s, flapper := newScheduled(t, 3000), request("other/flapping", ratelimit.Change)
	s.flap(time.Minute, flapper)
	s.sim.SetRemaining(3000)
	var neighbours []ratelimit.TurnRequest
	for i := range 60 {
		neighbours = append(neighbours, request(fmt.Sprint("ci/web-", i), ratelimit.Cleanup))
	}
	s.serve(neighbours...)

	_, before := s.flap(50*time.Second, flapper)
	_, burst := s.flap(2*time.Second, neighbours...)
	if before+burst > 30 || burst == 0 {
		t.Errorf("the flapping Service made %d requests, and the neighbours %d in the same minute", before, burst)
	}
	if wait := s.try(request("ci/down", ratelimit.Outage)); wait != nil {
		t.Errorf("the outage waits for %v", wait.Wait)
	}
}

func TestServicesThatComeAndGoInNamespacesOfTheirOwnAreSlowed(t *testing.T) {
	s, previews := newScheduled(t, 1000), 0
	churn := func(d time.Duration) (total int) {
		for range d / (2 * time.Second) {
			previews++
			c := request(fmt.Sprintf("preview-%d/web", previews), ratelimit.Change)
			c.Activity = ratelimit.CreatingAndDeleting
			_, spent := s.flap(2*time.Second, c)
			s.scheduler.Forget(c.Service)
			total += spent
		}
		return total
	}
	churn(2 * time.Minute)
	if total := churn(10 * time.Minute); total > 300 || total == 0 {
		t.Errorf("%d requests in ten minutes", total)
	}
	if wait := s.try(request("shop/web", ratelimit.Change)); wait != nil {
		t.Errorf("a quiet Service waits for %v", wait.Wait)
	}
}

func TestOneNodeChangeIsNotSlowedButNodesThatKeepChangingAre(t *testing.T) {
	s := newScheduled(t, 1700)
	follow := func(change uint64, services int) (slowed []ratelimit.Spender) {
		for i := range services {
			c := request(fmt.Sprint("shop/web-", i), ratelimit.Change)
			if c.NodeChange = change; s.try(c) != nil {
				slowed = append(slowed, s.try(c).Throttling.Spender)
			}
		}
		return slowed
	}
	if slowed := follow(1, 200); len(slowed) > 0 || s.try(request("shop/edited", ratelimit.Change)) != nil {
		t.Errorf("one node change slowed %d Services, or their namespace", len(slowed))
	}
	for change := range uint64(4) {
		follow(change+2, 10)
	}
	if slowed := follow(6, 50); len(slowed) < 40 || slowed[0] != ratelimit.TheNodes {
		t.Errorf("the sixth change slowed %v", slowed)
	}
}

func TestSpendingIsForgottenButNotByDeletingTheService(t *testing.T) {
	s, web := newScheduled(t, 1000), request("shop/web", ratelimit.Change)
	burst := func() (turns int) {
		for s.sim.SetRemaining(1000); s.try(web) == nil; {
			turns++
		}
		return turns
	}
	fresh := burst()
	s.scheduler.Forget(web.Service)
	if again := burst(); again != 0 {
		t.Errorf("re-creating the Service gave it %d turns", again)
	}
	s.clock.Step(20 * time.Minute)
	if later := burst(); later != fresh {
		t.Errorf("got %d turns at first, and %d after a rest", fresh, later)
	}
}

func TestScarceRequestsGoInOrderOfPriorityWithoutA429(t *testing.T) {
	s := newScheduled(t, 0)
	order := s.serve(request("a/resync", ratelimit.Resync), request("b/change", ratelimit.Change), request("c/cleanup", ratelimit.Cleanup), request("d/outage", ratelimit.Outage))
	if want := []string{"d/outage", "c/cleanup", "b/change", "a/resync"}; !slices.Equal(order, want) {
		t.Errorf("the order is %v", order)
	}
}

func TestATurnRequestReturnsSoonIfThoseBeforeItMayCostLessThanExpected(t *testing.T) {
	s := newScheduled(t, 100)
	for i := range 40 {
		c := request(fmt.Sprint("shop/web-", i), ratelimit.Change)
		if _, wait := s.scheduler.Admit(c); (wait != nil) != (i >= 31) || wait != nil && wait.Wait > time.Second {
			t.Errorf("request %d got the wait %+v", i, wait)
		}
	}
}

func TestTheWorstOffProbesAndTheRestFollowSpreadOut(t *testing.T) {
	s := newScheduled(t, 0)
	s.mustWait(5 * time.Second)
	if s.try(request("shop/first", ratelimit.Change)) == nil {
		t.Fatal("a change got a turn during the pause")
	}
	if wait := s.try(request("shop/outage", ratelimit.Outage)); wait.Wait != 5*time.Second {
		t.Errorf("the outage waits for %v", wait.Wait)
	}
	slots := map[time.Duration]bool{}
	for i := range 20 {
		wait := s.try(request(fmt.Sprint("shop/web-", i), ratelimit.Change)).Wait
		if wait <= 5*time.Second || wait >= 7500*time.Millisecond {
			t.Errorf("a waiter comes back after %v", wait)
		}
		slots[wait.Truncate(250*time.Millisecond)] = true
	}
	if len(slots) < 4 {
		t.Errorf("20 requests share %d slots", len(slots))
	}
	s.clock.Step(5 * time.Second)
	if s.try(request("shop/first", ratelimit.Change)) == nil || s.try(request("shop/outage", ratelimit.Outage)) != nil {
		t.Error("the probe did not go to the outage")
	}
}

func TestATurnRequestThatIsNotRepeatedLosesItsPlace(t *testing.T) {
	s := newScheduled(t, 0)
	for i := range 100 {
		if s.try(request(fmt.Sprint("gone/web-", i), ratelimit.Outage)) == nil {
			t.Fatal("a request got a turn with an empty budget")
		}
	}
	began := s.clock.Now()
	if s.serve(request("shop/web", ratelimit.Change)); s.clock.Since(began) > time.Minute {
		t.Errorf("the change waited for %v", s.clock.Since(began))
	}
}

func TestTotalsMoveToTheNamespaceAndEnd(t *testing.T) {
	s := newScheduled(t, 3000)
	s.serve(request("shop/web", ratelimit.Change), request("shop/a", ratelimit.Change), request("shop/b", ratelimit.Change))
	s.scheduler.Forget(key("shop/a"))
	s.scheduler.Forget(key("shop/b"))
	if got, want := s.scheduler.Totals(), (map[types.NamespacedName]int{key("shop/web"): 3, key("shop/"): 6}); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	s.clock.Step(61 * time.Minute)
	if got, want := s.scheduler.Totals(), (map[types.NamespacedName]int{key("shop/web"): 3}); !maps.Equal(got, want) {
		t.Errorf("an hour later, got %v", got)
	}
}
