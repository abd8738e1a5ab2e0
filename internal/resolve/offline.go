package resolve

import (
	"cmp"
	"slices"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/policy"
)

// Offline adds to the state of a new Service what can be judged with no project to resolve names in.
func Offline(state desired.State) desired.State {
	spec := state.Spec
	if state.Role != desired.Serve {
		return state
	}
	// Whether a guest is public depends on its host.
	spec.Public = spec.Public && !state.Group.Guests
	if spec.PrivacyWish != "" && spec.Public {
		state.Err = cmp.Or(state.Err, privacyWish(spec.PrivacyWish).refusal())
	}
	undecided, denial := spec.Limits.JudgeByName(asksOf(spec))
	state.Warnings, state.Err = slices.Concat(state.Warnings, undecided), cmp.Or(state.Err, denial)
	return state
}

func asksOf(spec desired.Spec) []policy.Ask {
	var asks []policy.Ask
	add := func(kind policy.Kind, values ...string) {
		for _, value := range values {
			if value != "" {
				asks = append(asks, policy.Ask{Kind: kind, Value: value})
			}
		}
	}
	if spec.Type != balancer.AutoType || spec.Limits.Types.None() {
		add(policy.Type, spec.Type)
	}
	if spec.Zone != "" && len(spec.Limits.Locations.Items) > 0 || len(spec.PrimaryIPs) > 0 && !spec.LocationRequested {
		asks = append(asks, policy.Ask{Kind: policy.Location})
	} else {
		add(policy.Location, spec.Location+spec.Zone)
	}
	add(policy.Network, spec.Network)
	add(policy.PrimaryIP, spec.PrimaryIPs...)
	for _, port := range spec.Ports {
		add(policy.Certificate, port.Certificates...)
		add(policy.Domain, port.Domains...)
	}
	if spec.Public {
		asks = append(asks, policy.Ask{Kind: policy.Public})
	}
	if spec.Retains || spec.Protect {
		asks = append(asks, policy.Ask{Kind: policy.Retain})
	}
	return asks
}
