package preview

import (
	"cmp"
	"strings"

	"robotlb/internal/cli/manifest"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
)

// describe adds steps to the changes, without the values that only stand in
// for what the API server has yet to decide.
func (o *Outcome) describe(steps []plan.Step, spec desired.Spec) {
	for _, step := range steps {
		change := step.Describe()
		for i, detail := range change.Details {
			change.Details[i].To = manifest.HidePlaceholders(detail.To)
		}
		if create, ok := step.(plan.Create); ok && o.New && o.Group.IsZero() {
			o.hideSuffix(&change, create.Balancer.Name, cmp.Or(spec.RequestedName, owner.DefaultName(spec.Owner)))
		}
		o.Changes = append(o.Changes, change)
	}
}

// hideSuffix is for the spare name of a balancer, which is made from the Service's UID.
func (o *Outcome) hideSuffix(create *plan.Change, name, usual string) {
	if name == usual {
		return
	}
	shown := usual + "-<suffix>"
	create.Subject = strings.ReplaceAll(create.Subject, name, shown)
	for i, warning := range o.Warnings {
		o.Warnings[i].Message = strings.ReplaceAll(warning.Message, name, shown)
	}
}
