package hetzner

import (
	"context"
	"errors"
	"net/http"

	"robotlb/internal/plan"
)

// create falls back to a balancer without targets when Hetzner objects to
// them. It is unverified that it takes private ones here, and one bad node
// would otherwise keep the Service from its address. The second request cannot
// make a duplicate, because names are unique.
func (c *Client) create(ctx context.Context, step plan.Create) (actionAnswer, error) {
	create, body := request{"create_load_balancer", http.MethodPost, "/load_balancers"}, fromBalancer(step.Balancer)
	answer, err := send[actionAnswer](ctx, c, create, body)
	failure, failed := errors.AsType[*Error](err)
	if !failed || len(body.Targets) == 0 || !failure.MayBeDueToTargets() {
		return answer, err
	}
	body.Targets = nil
	answer, err = send[actionAnswer](ctx, c, create, body)
	answer.targetsRefused = failure
	return answer, err
}
