package summary

import (
	"strings"

	"robotlb/internal/balancer"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
)

// stepEvents gives all updates one event together, and every other step its own.
func stepEvents(result lbsync.Result, moved bool) []notice.Notice {
	var events []notice.Notice
	var updates []string
	for _, a := range result.Applied {
		change := a.Step.Describe()
		switch change.Action {
		case plan.ActionCreate:
			events = append(events, notice.New(notice.BalancerCreated, "Created %s.%s", change.Subject, addressSentence(result.Plan.Balancer)))
		case plan.ActionAdopt:
			events = append(events, notice.New(notice.BalancerAdopted, "Adopted %s.%s", change.Subject, addressSentence(result.Plan.Balancer)))
		case plan.ActionDelete:
			events = append(events, notice.New(notice.BalancerDeleted, "Deleted %s.", change.Subject))
		case plan.ActionRetain:
			if labels, ok := a.Step.(plan.SetLabels); ok {
				events = append(events, retained(labels.Balancer, moved))
			}
		default:
			updates = append(updates, change.String())
		}
	}
	if len(updates) > 0 {
		events = append(events, notice.New(notice.BalancerChanged, "Changed the balancer: %s.", strings.Join(updates, "; ")))
	}
	return events
}

func retained(b *balancer.Balancer, moved bool) notice.Notice {
	if owner.InTransit(b) {
		return notice.New(notice.BalancerRetained,
			"Kept balancer %s with address %s for the next Service of this name, because it was handed over and this Service had not claimed it yet. "+
				"It is still billed, and can be handed over again.", b, b.Address())
	}
	next, why := "of this name", "the deletion policy is retain"
	switch group := owner.GroupOf(b); {
	case !group.IsZero():
		next, why = "that shares "+group.String(), "one of its Services asked for that"
	case moved:
		why = "the Service has moved to a shared balancer"
	}
	if b.Protected {
		why = "it has delete protection"
	}
	return notice.New(notice.BalancerRetained,
		"Kept balancer %s with address %s for the next Service %s, because %s. It is still billed; to remove it: %s",
		b, b.Address(), next, why, b.DeleteCommand())
}

func emptied(b *balancer.Balancer) notice.Notice {
	return notice.New(notice.BalancerRetained,
		"Emptied balancer %s with address %s and did not delete it, because another tool seems to have made it. It is still billed.", b, b.Address())
}

// creationWarnings are those that only the plan for a create has. Once the balancer exists, no plan repeats them.
func creationWarnings(result lbsync.Result) []notice.Notice {
	var warnings []notice.Notice
	for _, a := range result.Applied {
		if _, created := a.Step.(plan.Create); !created {
			continue
		}
		for _, warning := range a.Warnings {
			if warning.Reason == notice.AddressChanged {
				warning.Message += addressSentence(result.Plan.Balancer)
			}
			if warning.Reason == notice.AddressChanged || warning.Reason == notice.NameTaken {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}
