package lbsync

import (
	"context"

	"robotlb/internal/hetzner"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
)

// Known returns the project as last read, with no request. The balancers are there however old they are.
func Known(client *hetzner.Client) plan.Snapshot {
	project := client.Cached().Snapshot
	project.Balancers, _ = client.Balancers()
	return project
}

// LookUp answers a question of a owner.Survey, and reads the lists that the answer turns out to need.
func LookUp[T any](ctx context.Context, client *hetzner.Client, ask func(plan.Snapshot) (T, owner.Lookups)) (T, error) {
	for {
		project := Known(client)
		answer, lookups := ask(project)
		missing := listsOf(lookups) &^ project.Loaded
		if missing == 0 {
			return answer, nil
		}
		if _, err := client.Read(ctx, missing); err != nil {
			return answer, err
		}
	}
}

func listsOf(lookups owner.Lookups) plan.Lists {
	var lists plan.Lists
	if lookups.Networks {
		lists |= plan.Networks
	}
	if lookups.Servers {
		lists |= plan.Servers
	}
	return lists
}
