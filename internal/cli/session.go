package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/preview"
	"robotlb/internal/cluster"
	"robotlb/internal/desired"
	"robotlb/internal/hetzner"
	"robotlb/internal/lbsync"
	"robotlb/internal/options"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/policy"
	"robotlb/internal/ratelimit"
	"robotlb/internal/slicex"
)

// pageSize keeps few untrimmed objects in memory: in the Pod, a command shares the operator's limit.
const pageSize = 100

// session reads one cluster and one Hetzner project.
type session struct {
	settings   desired.Settings
	kubernetes client.Client
	// hetzner is nil if there is no token, or no cluster ID to find the balancers by. noProject then says which.
	hetzner   *hetzner.Client
	noProject error
	balancers []*balancer.Balancer
	// assumed are balancers as a prediction is to take them.
	assumed []*balancer.Balancer
	policy  *policy.Policy
	origin  settingsReport
	// services are those that eachService has met and that may own a balancer, trimmed.
	services []*corev1.Service
	// surveyed are those, and the others that have a nodePort.
	surveyed []*corev1.Service
	// listed is the namespace that they are from.
	listed string
	// appliedLabels are those of the Namespaces among the manifests.
	appliedLabels map[string]map[string]string
}

// connect reads the balancers before any Service, so that the balancer of a
// Service made meanwhile cannot be taken for an orphan.
func (a *app) connect(ctx context.Context, o options.Options, f commonFlags) (*session, error) {
	if _, err := o.Token(); err != nil {
		return nil, err
	}
	s, err := a.connectToCluster(ctx, o, f)
	if err != nil {
		return nil, err
	}
	return s, s.connectToProject(ctx)
}

// connectToCluster needs no token and no RBAC permission.
func (a *app) connectToCluster(ctx context.Context, o options.Options, f commonFlags) (*session, error) {
	policyFile, err := o.Policy()
	if err != nil {
		return nil, err
	}
	config, err := cluster.Config(o.Kubernetes)
	if err != nil {
		return nil, err
	}
	s := &session{}
	if s.kubernetes, err = cluster.NewClient(config); err != nil {
		return nil, err
	}
	id, idErr := cluster.ID(ctx, s.kubernetes)
	if idErr != nil && !apierrors.IsForbidden(idErr) {
		return nil, idErr
	}
	e, err := a.inherit(ctx, config, f, effective{o, policyFile.Policy(), newSettingsReport(sourceLocal)})
	if err != nil {
		return nil, err
	}
	s.settings, s.policy, s.origin = e.Settings, e.policy, e.report
	s.settings.Cluster.ID = id
	token, tokenErr := o.Token()
	if s.noProject = cmp.Or(tokenErr, idErr); s.noProject == nil {
		s.hetzner = hetzner.New(hetzner.Config{
			Endpoint: o.Endpoint, Token: token, Version: a.Version, PrimaryIPSelector: e.PrimaryIPSelector, Clock: clock.RealClock{},
		})
	}
	return s, nil
}

func (s *session) connectToProject(ctx context.Context) error {
	if s.noProject != nil {
		return s.noProject
	}
	return s.readBalancers(ctx)
}

func (s *session) readBalancers(ctx context.Context) error {
	snapshot, err := s.hetzner.Read(ctx, plan.Balancers, hetzner.Freshness{Lists: plan.Balancers, After: s.hetzner.NextSeq()})
	if err != nil {
		return explainRead(err)
	}
	s.balancers = snapshot.Balancers
	return nil
}

// explainRead gives advice for someone at a terminal. The operator's own message only says that it tries again.
func explainRead(err error) error {
	if _, limited := errors.AsType[*ratelimit.ClosedError](err); limited {
		return fmt.Errorf("%w (HTTP 429). It refills by one request a second: try again in a minute, and if this lasts, find what else uses the project's API", err)
	}
	if failure, ok := errors.AsType[*hetzner.Error](err); ok && failure.Kind == hetzner.Unauthorized {
		return fmt.Errorf("the token is refused: %w. Set ROBOTLB_HCLOUD_TOKEN or ROBOTLB_HCLOUD_TOKEN_FILE to an API token of the Hetzner Cloud project; a read-only one is enough for this command", err)
	}
	return fmt.Errorf("%w. Try again; if this lasts, check ROBOTLB_HCLOUD_ENDPOINT and Hetzner's status page", err)
}

// prediction is what the operator would do about some Services.
type prediction struct {
	outcomes []preview.Outcome
	// after are the balancers as the outcomes would leave them.
	after []*balancer.Balancer
	// strays are set only for plan.
	strays   []owner.Stray
	setup    preview.Setup
	settings settingsReport
	// nodes and applied are what the outcomes rest on.
	nodes   []*corev1.Node
	applied preview.Settings
}

// predict checks the cluster-wide defaults by themselves only where no Service puts them to the test.
func (s *session) predict(ctx context.Context, subjects []preview.Subject) (prediction, error) {
	services, err := s.withMembers(ctx, subjects)
	if err != nil {
		return prediction{}, err
	}
	if err := s.widen(ctx, subjects); err != nil {
		return prediction{}, err
	}
	topology, err := s.topology(ctx, services)
	if err != nil {
		return prediction{}, err
	}
	namespaces, err := s.namespaceLabels(ctx, services)
	if err != nil {
		return prediction{}, err
	}
	f := prediction{settings: s.origin, nodes: topology.Nodes, applied: preview.Settings{Cluster: s.settings, Policy: s.policy, NamespaceLabels: namespaces}}
	f.applied.Cluster.Now = time.Now()
	// Only the Services tell whether an operator whose policy is invalid has an older one.
	if s.policy == nil && slices.ContainsFunc(s.services, func(service *corev1.Service) bool { return desired.ReadStored(service).LacksPolicy() }) {
		f.applied.Policy = policy.Unusable
	}
	syncer := lbsync.New(lbsync.Config{Hetzner: s.hetzner, Clock: clock.RealClock{}})
	f.outcomes, f.after, err = preview.Run(ctx, syncer, f.applied, topology, subjects)
	if err == nil && !slices.ContainsFunc(f.outcomes, func(o preview.Outcome) bool { return o.Role == desired.Serve || o.Source != "" }) {
		f.setup, err = preview.CheckSetup(ctx, syncer, s.settings, topology)
	}
	if err != nil {
		return prediction{}, explainRead(err)
	}
	return f, nil
}

// liveSubjects lists the Services to report on. An empty namespace means all.
func (s *session) liveSubjects(ctx context.Context, namespace string) ([]preview.Subject, error) {
	err := s.eachService(ctx, namespace, func(*corev1.Service) {})
	var subjects []preview.Subject
	for _, service := range s.services {
		if s.settings.IsReported(service) {
			subjects = append(subjects, preview.Subject{Service: service})
		}
	}
	slices.SortFunc(subjects, func(a, b preview.Subject) int {
		return cmp.Or(cmp.Compare(a.Service.Namespace, b.Service.Namespace), cmp.Compare(a.Service.Name, b.Service.Name))
	})
	return subjects, err
}

func (s *session) eachService(ctx context.Context, namespace string, visit func(*corev1.Service)) error {
	s.services, s.surveyed, s.listed = nil, nil, namespace
	return eachObject(ctx, s.kubernetes, &corev1.ServiceList{}, "Services", namespace, func(service *corev1.Service) {
		visit(service)
		if !s.settings.IsSurveyed(service) {
			return
		}
		trimmed := s.settings.TrimService(service)
		if s.surveyed = append(s.surveyed, trimmed); s.settings.MayOwnBalancer(service) {
			s.services = append(s.services, trimmed)
		}
	})
}

// namespaceLabels lists the namespaces only if a rule needs that, since it takes a permission of its own.
func (s *session) namespaceLabels(ctx context.Context, services []*corev1.Service) (map[string]map[string]string, error) {
	all := map[string]map[string]string{}
	if !slices.ContainsFunc(services, func(service *corev1.Service) bool { return s.policy.NeedsLabels(service.Namespace) }) {
		return all, nil
	}
	err := eachObject(ctx, s.kubernetes, &corev1.NamespaceList{}, "Namespaces, which the policy selects by label", "", func(namespace *corev1.Namespace) {
		all[namespace.Name] = namespace.Labels
	})
	// The user did not ask for an inherited policy, so it must not cost a permission.
	if apierrors.IsForbidden(err) && s.origin.PolicyConfigMap != "" {
		s.origin.warn("Its policy selects namespaces by label, and you may not list Namespaces, so another rule may apply.")
		err = nil
	}
	// An apply leaves the labels that others have set, such as the one that makes a namespace a tenant's.
	for name, applied := range s.appliedLabels {
		all[name] = labels.Merge(all[name], applied)
	}
	return all, err
}

func (s *session) topology(ctx context.Context, services []*corev1.Service) (preview.Cluster, error) {
	topology := preview.Cluster{Services: s.services, Others: slicex.Without(s.surveyed, s.settings.MayOwnBalancer), Assumed: s.assumed, Slices: map[types.NamespacedName][]*discoveryv1.EndpointSlice{}}
	err := eachObject(ctx, s.kubernetes, &corev1.NodeList{}, "Nodes", "", func(node *corev1.Node) {
		topology.Nodes = append(topology.Nodes, desired.TrimNode(node))
	})
	followers := map[types.NamespacedName]bool{}
	for _, service := range services {
		if s.settings.Matches(service) && desired.IsLocal(service) {
			followers[client.ObjectKeyFromObject(service)] = true
		}
	}
	if err != nil || len(followers) == 0 {
		return topology, err
	}
	err = eachObject(ctx, s.kubernetes, &discoveryv1.EndpointSliceList{}, "EndpointSlices", commonNamespace(maps.Keys(followers)), func(slice *discoveryv1.EndpointSlice) {
		if key := desired.ServiceOf(slice); followers[key] {
			topology.Slices[key] = append(topology.Slices[key], desired.TrimSlice(slice))
		}
	})
	return topology, err
}

// commonNamespace returns the narrowest scope of one list that covers the Services.
func commonNamespace(services iter.Seq[types.NamespacedName]) string {
	var common string
	for service := range services {
		if common != "" && common != service.Namespace {
			return metav1.NamespaceAll
		}
		common = service.Namespace
	}
	return common
}

// eachObject lists a kind page by page. A visitor that keeps an object itself keeps its whole page in memory.
func eachObject[Object client.Object](ctx context.Context, reader client.Reader, empty client.ObjectList, kind, namespace string, visit func(Object)) error {
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		// Every page has a list of its own, since trimmed objects share maps with it.
		page := empty.DeepCopyObject().(client.ObjectList)
		return page, reader.List(ctx, page, client.InNamespace(namespace), client.Limit(o.Limit), client.Continue(o.Continue))
	}}
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		visit(item.(Object))
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot list the cluster's %s: %w", kind, err)
	}
	return nil
}
