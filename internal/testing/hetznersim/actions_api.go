package hetznersim

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
)

type wireAction struct {
	ID        int64         `json:"id"`
	Command   string        `json:"command"`
	Status    actionStatus  `json:"status"`
	Progress  int           `json:"progress"`
	Started   time.Time     `json:"started"`
	Finished  *time.Time    `json:"finished"`
	Resources []resourceRef `json:"resources"`
	Error     *wireFailure  `json:"error"`
}

type wireFailure struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (a *action) render() wireAction {
	w := wireAction{ID: a.id, Command: a.command, Status: a.status, Started: stamp(a.started), Resources: a.resources}
	if a.status != actionRunning {
		w.Progress, w.Finished = 100, new(stamp(a.finished))
	}
	if a.status == actionError {
		w.Error = &wireFailure{a.failure.Code, a.failure.Message}
	}
	return w
}

func (a *action) answer() answer { return reply(http.StatusCreated, object{"action": a.render()}) }

func (s *Sim) getAction(c *call) answer {
	if s.actions[c.id] == nil {
		return replyText(http.StatusNotFound, "text/plain; charset=utf-8", "404 page not found\n")
	}
	return get(c, "action", s.actions, (*action).render)
}

func (s *Sim) getBalancerAction(c *call) answer {
	if a := s.actions[c.id]; a == nil || !a.concerns(c.BalancerID) {
		return notFound("action", c.id).answer()
	}
	return get(c, "action", s.actions, (*action).render)
}

// concerns reports whether the action is one of that balancer, or for zero of any.
func (a *action) concerns(balancer int64) bool {
	return a.balancer != 0 && (balancer == 0 || a.balancer == balancer)
}

// pollActions serves GET /actions, which has no pages and leaves unknown IDs out.
func (s *Sim) pollActions(c *call) answer {
	if !c.query.Has("id") {
		return refuse(CodeDeprecatedEndpoint, "listing actions without an id was removed").answer()
	}
	actions, err := s.selectActions(c)
	if err != nil {
		return err.answer()
	}
	shown := make([]wireAction, len(actions))
	for i, a := range actions {
		shown[i] = a.render()
	}
	return reply(http.StatusOK, object{"actions": shown})
}

func (s *Sim) listBalancerActions(c *call) answer {
	if c.BalancerID != 0 && s.balancers[c.BalancerID] == nil {
		return notFound("load_balancer", c.BalancerID).answer()
	}
	actions, err := s.selectActions(c)
	if err != nil {
		return err.answer()
	}
	actions = slices.DeleteFunc(actions, func(a *action) bool { return !a.concerns(c.BalancerID) })
	return page(c, "actions", actions, (*action).render)
}

var actionOrderings = map[string]func(a, b *action) int{
	"id":       func(a, b *action) int { return cmp.Compare(a.id, b.id) },
	"command":  func(a, b *action) int { return cmp.Compare(a.command, b.command) },
	"status":   func(a, b *action) int { return cmp.Compare(a.status, b.status) },
	"started":  func(a, b *action) int { return a.started.Compare(b.started) },
	"finished": func(a, b *action) int { return a.finished.Compare(b.finished) },
}

// selectActions applies the parameters id, status and sort.
func (s *Sim) selectActions(c *call) ([]*action, *apiError) {
	wanted := s.actions
	if c.query.Has("id") {
		wanted = map[int64]*action{}
	}
	for _, text := range c.query["id"] {
		id, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, invalid("id", "%q is not an ID", text)
		}
		if a := s.actions[id]; a != nil {
			wanted[id] = a
		}
	}
	actions := slices.DeleteFunc(byID(wanted), func(a *action) bool { return c.excludes("status", string(a.status)) })
	return actions, sortBy(c, actions, actionOrderings, unchanged)
}
