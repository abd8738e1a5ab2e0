package adoption

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/preview"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// Obstacle returns why the operator would not finish a move that is predicted so, or nil.
func (m Move) Obstacle(o preview.Outcome) error {
	held, isHeld := slicex.Find(o.Warnings, func(n notice.Notice) bool { return n.Reason == notice.ChangeHeldBack })
	switch {
	case o.Failure != nil:
		return fmt.Errorf("%s would fail: %s", o.Key(), o.Failure.Message)
	case isHeld:
		return fmt.Errorf("%s would be held back: %s", o.Key(), held.Message)
	case o.Role != desired.Serve || o.Balancer == nil || o.Balancer.ID != m.Balancer.ID:
		return fmt.Errorf("%s would not use balancer %s; robotlb status %s shows which it has", o.Key(), m.Balancer, o.Key())
	}
	return nil
}

// Relevant leaves out the warning about a replaced balancer, which the command offers to delete.
func Relevant(warnings []notice.Notice) []notice.Notice {
	return slicex.Without(warnings, func(n notice.Notice) bool { return n.Reason == notice.DuplicateBalancer })
}

// Progress follows the Services of some moves until each is served.
type Progress struct {
	waiting map[balancer.Key]Move
	last    map[balancer.Key]string
	news    []News
}

// News is a change in what a Service waits for.
type News struct {
	Service balancer.Key
	Text    string
}

const waitsForOperator = "Waiting for the operator."

// NewProgress starts with all Services waiting.
func NewProgress(moves []Move) *Progress {
	p := &Progress{waiting: map[balancer.Key]Move{}, last: map[balancer.Key]string{}}
	for _, m := range moves {
		for _, service := range m.Services {
			p.waiting[desired.KeyOf(service)] = m
		}
	}
	return p
}

// ReadStatus returns the waiting Services whose status looks final. Only a plan can tell, since it may be from before the hand-over.
func (p *Progress) ReadStatus(services []*corev1.Service) (final []*corev1.Service) {
	for _, service := range services {
		key, ready := desired.KeyOf(service), desired.ReadStored(service).Ready
		m, waits := p.waiting[key]
		switch {
		case !waits:
		case ready.Reason == "" || isUnfinished(ready.Reason) && ready == m.readyBefore(key) && !m.IsLabelled():
			p.tell(key, waitsForOperator)
		case isUnfinished(ready.Reason):
			p.tell(key, ready.Message)
		default:
			final = append(final, service)
		}
	}
	return final
}

// ReadPlan ends the wait of a Service for which the operator has nothing left to do.
func (p *Progress) ReadPlan(o preview.Outcome) {
	key := desired.KeyOf(o.Service)
	switch obstacle := p.waiting[key].Obstacle(o); {
	case obstacle != nil:
		p.tell(key, obstacle.Error())
	case len(o.Changes) > 0 || o.Condition == nil || isUnfinished(o.Condition.Reason) || o.SetIngress && !desired.ReadStored(o.Service).Shows(o.Ingress):
		p.tell(key, waitsForOperator)
	default:
		p.tell(key, fmt.Sprintf("Balancer %s is served from this cluster.", o.Balancer))
		delete(p.waiting, key)
	}
}

// News returns what has changed since the last call.
func (p *Progress) News() []News {
	news := p.news
	p.news = nil
	return news
}

// Waiting lists the Services that are not served yet, or is empty.
func (p *Progress) Waiting() string {
	return strings.Join(slices.Sorted(slices.Values(slicex.Map(slices.Collect(maps.Keys(p.waiting)), balancer.Key.String))), ", ")
}

func (p *Progress) tell(service balancer.Key, text string) {
	if p.last[service] != text {
		p.last[service], p.news = text, append(p.news, News{service, text})
	}
}

func (m Move) readyBefore(key balancer.Key) notice.Notice {
	service, _ := slicex.Find(m.Services, func(s *corev1.Service) bool { return desired.KeyOf(s) == key })
	return desired.ReadStored(service).Ready
}

func isUnfinished(reason notice.Reason) bool {
	return reason.Class() == notice.Failure || slices.Contains([]notice.Reason{notice.Progressing, notice.ChangeHeldBack, notice.RateLimited, notice.Throttled}, reason)
}
