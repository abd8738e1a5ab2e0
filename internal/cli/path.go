package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/types"

	"robotlb/internal/cli/diagnosis"
	"robotlb/internal/cli/preview"
	"robotlb/internal/desired"
	"robotlb/internal/plan"
)

// pathReport is the output of status for one Service.
type pathReport struct {
	// Service is what status shows of it among all Services.
	Service serviceStatus `json:"service"`
	diagnosis.Path
	Settings settingsReport `json:"settings"`
}

// stateIgnored occurs only for a Service that is asked for by name.
const stateIgnored state = "Ignored"

// parseService quotes no argument, since one may be a token whose flag was forgotten.
func parseService(arguments []string, namespace string) (types.NamespacedName, error) {
	text := arguments[0]
	if !strings.Contains(text, "/") {
		text = namespace + "/" + text
	}
	switch key, valid := parseKey(text); {
	case len(arguments) > 1 || !valid || len(content.IsDNS1123Label(key.Name)) > 0:
		return key, errors.New("status takes one Service, as NAMESPACE/NAME or as NAME with -n. See robotlb status --help")
	case namespace != "" && namespace != key.Namespace:
		return key, errors.New("NAMESPACE/NAME and --namespace (-n) name different namespaces: give only one")
	default:
		return key, nil
	}
}

func (a *app) statusOfService(ctx context.Context, f commonFlags, arguments []string) error {
	key, err := parseService(arguments, f.namespace)
	if err != nil {
		return err
	}
	o, err := a.resolve(f)
	if err != nil {
		return err
	}
	s, err := a.connect(ctx, o, f)
	if err != nil {
		return err
	}
	in, err := s.diagnosisInput(ctx, key)
	if err != nil {
		return err
	}
	return a.print(f.output, pathReport{ownStatus(in.Outcome), diagnosis.Trace(in), s.origin})
}

func ownStatus(o preview.Outcome) serviceStatus {
	if o.Role == desired.Ignore && !o.Title.LeftAlone() {
		return serviceStatus{Namespace: o.Service.Namespace, Name: o.Service.Name, State: stateIgnored, Unhealthy: []unhealthyTarget{}, Warnings: orEmpty(o.Warnings)}
	}
	status := newServiceStatus(o)
	status.Unhealthy = slices.DeleteFunc(status.Unhealthy, func(target unhealthyTarget) bool { return !diagnosis.HasPort(o.Service, target.Port) })
	return status
}

func (s *session) diagnosisInput(ctx context.Context, key types.NamespacedName) (diagnosis.Input, error) {
	in, err := s.predictOne(ctx, key)
	if err != nil {
		return in, err
	}
	err = eachObject(ctx, s.kubernetes, &discoveryv1.EndpointSliceList{}, "EndpointSlices", key.Namespace, func(slice *discoveryv1.EndpointSlice) {
		if desired.ServiceOf(slice) == key {
			in.Topology.Slices = append(in.Topology.Slices, slice.DeepCopy())
		}
	})
	if err != nil {
		return in, err
	}
	if in.NeedsServers() {
		if _, err := s.hetzner.Read(ctx, plan.Servers); err != nil {
			return in, explainRead(err)
		}
	}
	in.Servers = s.hetzner.Cached().Servers
	return in, nil
}

// predictOne plans for the whole namespace, so that the result is the one that status -n shows.
func (s *session) predictOne(ctx context.Context, key types.NamespacedName) (diagnosis.Input, error) {
	subjects, err := s.liveSubjects(ctx, key.Namespace)
	if err != nil {
		return diagnosis.Input{}, err
	}
	i := slices.IndexFunc(subjects, func(subject preview.Subject) bool { return subject.Key() == key })
	if i < 0 {
		outcome, err := s.unservedOutcome(ctx, key)
		return diagnosis.Input{Outcome: outcome}, err
	}
	result, err := s.predict(ctx, subjects)
	if err != nil {
		return diagnosis.Input{}, err
	}
	return diagnosis.Input{
		Outcome:  result.outcomes[i],
		Settings: result.applied.In(key.Namespace),
		Topology: desired.Topology{Nodes: result.nodes, Balancers: s.balancers},
	}, nil
}

// unservedOutcome lists the Services, since the commands need no permission to get one.
func (s *session) unservedOutcome(ctx context.Context, key types.NamespacedName) (preview.Outcome, error) {
	var found []preview.Subject
	err := eachObject(ctx, s.kubernetes, &corev1.ServiceList{}, "Services", key.Namespace, func(service *corev1.Service) {
		if service.Name == key.Name {
			found = append(found, preview.Subject{Service: service})
		}
	})
	switch {
	case err != nil:
		return preview.Outcome{}, err
	// One that is robotlb's has been created since the first list.
	case len(found) == 0 || s.settings.IsReported(found[0].Service):
		return preview.Outcome{}, fmt.Errorf("there is no Service %s. robotlb status lists the Services, and the balancers that deleted ones left behind", key)
	}
	return preview.Check(preview.Settings{Cluster: s.settings}, found)[0], nil
}
