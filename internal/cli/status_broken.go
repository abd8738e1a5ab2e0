package cli

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/cli/diagnosis"
	"robotlb/internal/desired"
)

// brokenPath is where the path of a Service first breaks.
type brokenPath struct {
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	Finding   diagnosis.Finding `json:"finding"`
}

// brokenPaths judges each Service as status NAMESPACE/NAME would.
func (s *session) brokenPaths(ctx context.Context, f prediction, namespace string) ([]brokenPath, error) {
	served := map[types.NamespacedName]bool{}
	for _, outcome := range f.outcomes {
		served[outcome.Key()] = outcome.Role == desired.Serve
	}
	all, err := listSlices(ctx, s.kubernetes, namespace, func(of types.NamespacedName) bool { return served[of] })
	if err != nil {
		return nil, err
	}
	broken := []brokenPath{}
	for _, outcome := range f.outcomes {
		in, err := s.diagnosisInput(ctx, f, outcome)
		if err != nil {
			return nil, err
		}
		in.Topology.Slices = all[outcome.Key()]
		if finding, found := diagnosis.Trace(in).FirstBroken(); found {
			broken = append(broken, brokenPath{outcome.Service.Namespace, outcome.Service.Name, finding})
		}
	}
	return broken, nil
}
