package lbsync

import (
	"context"
	"time"

	"github.com/go-logr/logr"

	"robotlb/internal/hetzner"
	"robotlb/internal/plan"
)

// inventory keeps the list of balancers current while no sync does, so that a cluster with no
// Services left still has its orphans counted.
type inventory struct{ *project }

// RefreshInventory runs until the context ends.
func (i inventory) RefreshInventory(ctx context.Context) {
	for {
		timer := i.Clock.NewTimer(i.InventoryInterval())
		i.ReadInventory(ctx)
		select {
		case <-ctx.Done():
			timer.Stop()
			return
		case <-timer.C():
		}
	}
}

// InventoryInterval is longer than the resync, so that any balancer's resync comes first and ReadInventory costs nothing.
func (i inventory) InventoryInterval() time.Duration { return i.Resync + time.Minute }

// ReadInventory is one round of RefreshInventory.
func (i inventory) ReadInventory(ctx context.Context) {
	if i.Hetzner.Gate().UntilAbove(i.BudgetReserve) > 0 {
		return
	}
	_, err := i.Hetzner.Read(ctx, plan.Balancers, hetzner.Freshness{Lists: plan.Balancers, MaxAge: i.InventoryInterval()})
	if err != nil && ctx.Err() == nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Could not read the project's balancers")
	}
}
