package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/balancer"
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
	// Connections is nil if the balancer's were not read.
	Connections *connectionsReport `json:"connections"`
	Unseen      []unseen           `json:"unseen"`
	Settings    settingsReport     `json:"settings"`
}

// part is something that status can do without.
type part string

const (
	partBalancer    part = "balancer"
	partConnections part = "connections"
	partEndpoints   part = "endpoints"
	partEvents      part = "events"
	partNodes       part = "nodes"
	partWorkload    part = "workload"
)

// unseen is a part that could not be read.
type unseen struct {
	What part   `json:"what"`
	Why  string `json:"why"`
}

// sees notes the error, if there is one.
func (r *pathReport) sees(what part, err error) bool {
	if err != nil {
		r.Unseen = append(r.Unseen, unseen{what, shortenRefusal(err)})
	}
	return err == nil
}

func (r *pathReport) saw(what part) bool {
	return !slices.ContainsFunc(r.Unseen, func(u unseen) bool { return u.What == what })
}

// stateIgnored occurs only for a Service that is asked for by name.
const stateIgnored state = "Ignored"

// parseService quotes no argument, since one may be a token whose flag was forgotten.
func parseService(arguments []string, namespace string) (types.NamespacedName, error) {
	switch key, valid := parseKey(arguments[0], namespace); {
	case len(arguments) > 1 || !valid || len(content.IsDNS1123Label(key.Name)) > 0:
		return key, errors.New("status takes one Service, as NAMESPACE/NAME or as NAME with -n. See robotlb status --help")
	case namespace != "" && namespace != key.Namespace:
		return key, errors.New("NAMESPACE/NAME and --namespace (-n) name different namespaces: give only one")
	default:
		return key, nil
	}
}

func (a *app) statusOfService(ctx context.Context, f statusFlags, arguments []string) error {
	key, err := parseService(arguments, f.namespace)
	if err != nil {
		return err
	}
	o, err := a.resolve(f.commonFlags)
	if err != nil {
		return err
	}
	s, err := a.connectToCluster(ctx, o, f.commonFlags)
	if err != nil {
		return err
	}
	service, err := getService(ctx, s.kubernetes, key)
	if err != nil {
		return err
	}
	report := s.tracePath(ctx, service)
	// An interrupt would otherwise show as parts that could not be seen.
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, broken := report.FirstBroken(); broken && f.detailedExitCode {
		a.exit = exitBroken
	}
	return a.print(f.output, report)
}

// tracePath reads what it can. Without the balancer, it goes by what the operator has reported.
func (s *session) tracePath(ctx context.Context, service *corev1.Service) *pathReport {
	key, r := client.ObjectKeyFromObject(service), &pathReport{Unseen: []unseen{}}
	in := diagnosis.Input{Settings: s.settings}
	if !s.settings.IsReported(service) && !isReportedOn(service) {
		in.Outcome = preview.Check(preview.Settings{Cluster: s.settings}, []preview.Subject{{Service: service}})[0]
		r.Service = ownStatus(in.Outcome, balancer.Project{})
	} else if predicted, project, err := s.predictOne(ctx, service); r.sees(partBalancer, err) {
		in, r.Service = predicted, ownStatus(predicted.Outcome, project)
	} else {
		in, r.Service = s.asReported(ctx, service, r)
	}
	all, err := listSlices(ctx, s.kubernetes, key.Namespace, func(of types.NamespacedName) bool { return of == key })
	in.Topology.Slices, in.EndpointsUnseen = all[key], !r.sees(partEndpoints, err)
	if in.Role == desired.Serve {
		in.Workloads, err = listWorkloads(ctx, s.kubernetes, service)
		r.sees(partWorkload, err)
	}
	if in.Role == desired.Serve && in.Balancer != nil {
		r.Connections, err = s.readConnections(ctx, in.Outcome)
		r.sees(partConnections, err)
	}
	r.Path, r.Settings = diagnosis.Trace(in), s.origin
	return r
}

func ownStatus(o preview.Outcome, project balancer.Project) serviceStatus {
	if o.Role == desired.Ignore && !o.Title.LeftAlone() {
		return serviceStatus{Namespace: o.Service.Namespace, Name: o.Service.Name, State: stateIgnored, Unhealthy: []unhealthyTarget{}, Warnings: orEmpty(o.Warnings)}
	}
	status := newServiceStatus(o, project)
	status.Unhealthy = slices.DeleteFunc(status.Unhealthy, func(target unhealthyTarget) bool { return !diagnosis.HasPort(o.Service, target.Port) })
	return status
}

// predictOne plans for the whole namespace, so that the result is the one that status -n shows. The project has the types.
func (s *session) predictOne(ctx context.Context, service *corev1.Service) (in diagnosis.Input, project balancer.Project, err error) {
	if err := s.connectToProject(ctx); err != nil {
		return in, project, err
	}
	if !s.settings.IsReported(service) {
		return in, project, errors.New("this command's class settings are not those of the operator that reports on the Service")
	}
	key := client.ObjectKeyFromObject(service)
	subjects, err := s.liveSubjects(ctx, key.Namespace)
	if err != nil {
		return in, project, err
	}
	i := slices.IndexFunc(subjects, func(subject preview.Subject) bool { return subject.Key() == key })
	if i < 0 {
		return in, project, fmt.Errorf("%s changed while it was read; try again", key)
	}
	result, err := s.predict(ctx, subjects)
	if err != nil {
		return in, project, err
	}
	if in, err = s.diagnosisInput(ctx, result, result.outcomes[i]); err != nil {
		return in, project, err
	}
	project, err = s.readTypes(ctx, in.Outcome)
	return in, project, err
}

// diagnosisInput lacks the EndpointSlices and the workloads.
func (s *session) diagnosisInput(ctx context.Context, f prediction, outcome preview.Outcome) (diagnosis.Input, error) {
	in := diagnosis.Input{Outcome: outcome, Settings: f.applied.In(outcome.Service.Namespace), Topology: desired.Topology{Nodes: f.nodes, Balancers: s.balancers}}
	if in.NeedsServers() {
		if _, err := s.hetzner.Read(ctx, plan.Servers); err != nil {
			return in, explainRead(err)
		}
	}
	in.Servers = s.hetzner.Cached().Servers
	return in, nil
}
