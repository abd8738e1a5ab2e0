package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/cli/adoption"
	"robotlb/internal/cli/preview"
	"robotlb/internal/desired"
	"robotlb/internal/owner"
	"robotlb/internal/plan"
	"robotlb/internal/slicex"
)

const (
	statusInterval = 500 * time.Millisecond
	// confirmInterval spaces the reads of Hetzner, which are needed only while a status looks final.
	confirmInterval = 5 * time.Second
)

// mover does the reads and writes of adopt.
type mover struct {
	*session
	say func(...span)
}

// prepare returns what would change. With an error, the report has as much as is known.
func (m mover) prepare(ctx context.Context, f adoptFlags, key balancer.Key) (adoptReport, error) {
	report := adoptReport{balancers: m.balancers, settings: m.origin}
	cluster, err := m.readCluster(ctx)
	if err != nil {
		return report, err
	}
	moves, without, err := f.choose(cluster, key)
	if err != nil {
		return report, err
	}
	var problems []error
	for _, move := range moves {
		move, refusal := cluster.Prepare(move)
		report.moves, problems = append(report.moves, move), append(problems, refusal)
	}
	if report.without, err = without, errors.Join(problems...); err != nil {
		return report, err
	}
	if report.outcomes, err = m.predictMoves(ctx, report.moves); err != nil {
		return report, err
	}
	// What holds up a move that has begun is shown as its progress.
	for _, move := range slicex.Without(report.moves, adoption.Move.IsLabelled) {
		for _, service := range move.Services {
			problems = append(problems, move.Obstacle(report.outcomes[desired.KeyOf(service)]))
		}
	}
	return report, errors.Join(problems...)
}

func (m mover) readCluster(ctx context.Context) (adoption.Cluster, error) {
	cluster := adoption.Cluster{Settings: m.settings, HasReadyPod: map[balancer.Key]bool{}}
	err := m.eachService(ctx, metav1.NamespaceAll, func(service *corev1.Service) {
		if service.Spec.Type == corev1.ServiceTypeLoadBalancer || service.Spec.Type == corev1.ServiceTypeNodePort {
			cluster.Services = append(cluster.Services, service.DeepCopy())
		}
	})
	if err != nil {
		return cluster, err
	}
	err = eachObject(ctx, m.kubernetes, &discoveryv1.EndpointSliceList{}, "EndpointSlices", metav1.NamespaceAll, func(slice *discoveryv1.EndpointSlice) {
		if slices.Contains(slices.Collect(maps.Values(desired.ServingNodes(slice))), balancer.ReadyEndpoints) {
			cluster.HasReadyPod[balancer.Key(desired.ServiceOf(slice))] = true
		}
	})
	if err != nil {
		return cluster, err
	}
	topology, err := m.topology(ctx, nil)
	cluster.Nodes, cluster.Project = topology.Nodes, m.hetzner.Cached().Project
	return cluster, err
}

// predictMoves plans for the Services and balancers as handOver would leave them.
func (m mover) predictMoves(ctx context.Context, moves []adoption.Move) (map[balancer.Key]preview.Outcome, error) {
	assuming := *m.session
	var services []*corev1.Service
	for _, move := range moves {
		assuming.assumed = append(assuming.assumed, move.Labelled())
		for _, service := range move.Services {
			services = append(services, adoption.WithNodePorts(service, move.NodePorts...))
		}
	}
	return outcomesOf(ctx, &assuming, services)
}

func outcomesOf(ctx context.Context, s *session, services []*corev1.Service) (map[balancer.Key]preview.Outcome, error) {
	result, err := s.predict(ctx, slicex.Map(services, func(service *corev1.Service) preview.Subject { return preview.Subject{Service: service} }))
	outcomes := map[balancer.Key]preview.Outcome{}
	for _, outcome := range result.outcomes {
		outcomes[desired.KeyOf(outcome.Service)] = outcome
	}
	return outcomes, err
}

// handOver sets the nodePorts first, so that the operator never sees a balancer whose listeners would have to switch.
func (m mover) handOver(ctx context.Context, moves []adoption.Move) error {
	for _, move := range moves {
		if err := m.setNodePorts(ctx, move); err != nil {
			return err
		}
	}
	// The labels are written whole, and the question may have been open for long.
	if err := m.readBalancers(ctx); err != nil {
		return err
	}
	for _, move := range moves {
		if err := m.label(ctx, move); err != nil {
			return err
		}
	}
	now := time.Now().UTC().Format(time.RFC3339Nano)
	for _, move := range moves {
		err := m.edit(ctx, move, func(s *corev1.Service) *corev1.Service {
			s = s.DeepCopy()
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, annotation.ReconcileAt.Key(), now)
			return s
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// setNodePorts leaves out what the API server refuses as out of its range. Only a write shows that range, and no dry run.
func (m mover) setNodePorts(ctx context.Context, move adoption.Move) error {
	set := func(changes []adoption.NodePortChange) error {
		return m.edit(ctx, move, func(s *corev1.Service) *corev1.Service { return adoption.WithNodePorts(s, changes...) })
	}
	err := set(move.NodePorts)
	if apierrors.IsInvalid(err) {
		return set(slicex.Filter(move.NodePorts, adoption.NodePortChange.InDefaultRange))
	}
	return err
}

func (m mover) label(ctx context.Context, move adoption.Move) error {
	shown := move.Balancer
	move.Balancer = balancer.WithID(m.balancers, shown.ID)
	switch {
	case move.Balancer == nil || owner.ServiceUID(move.Balancer) != owner.ServiceUID(shown):
		return fmt.Errorf("balancer %s was deleted or changed its owner just now", shown)
	case move.IsLabelled():
		return nil
	}
	if _, err := m.hetzner.Apply(ctx, move.Balancer, plan.SetLabels{Balancer: move.Balancer, To: move.Labelled().Labels}, nil); err != nil {
		return fmt.Errorf("cannot label balancer %s, which needs a token that may write: %w", shown, err)
	}
	return nil
}

// edit patches each Service of a move.
func (m mover) edit(ctx context.Context, move adoption.Move, change func(*corev1.Service) *corev1.Service) error {
	for _, service := range move.Services {
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			current := &corev1.Service{}
			if err := m.kubernetes.Get(ctx, client.ObjectKeyFromObject(service), current); err != nil {
				return err
			}
			if current.UID != service.UID {
				return errors.New("it was re-created just now")
			}
			return m.kubernetes.Patch(ctx, change(current), client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{}))
		})
		if err != nil {
			return fmt.Errorf("cannot change Service %s: %w", desired.KeyOf(service), err)
		}
	}
	return nil
}

// await shows each Service's progress until all are served. A failed read only delays it.
func (m mover) await(ctx context.Context, moves []adoption.Move, timeout time.Duration) error {
	progress := adoption.NewProgress(moves)
	var confirmed time.Time
	var lastErr error
	err := wait.PollUntilContextTimeout(ctx, statusInterval, timeout, true, func(ctx context.Context) (bool, error) {
		lastErr = m.eachService(ctx, metav1.NamespaceAll, func(*corev1.Service) {})
		final := progress.ReadStatus(m.services)
		if lastErr == nil && len(final) > 0 && time.Since(confirmed) >= confirmInterval {
			confirmed, lastErr = time.Now(), m.confirm(ctx, progress, final)
		}
		for _, news := range progress.News() {
			m.say(styled(bold, news.Service.String()), plain(": "+news.Text))
		}
		return len(progress.Waiting()) == 0, nil
	})
	if err != nil {
		if errors.Is(lastErr, context.DeadlineExceeded) {
			lastErr = nil
		}
		return errors.Join(fmt.Errorf("stopped waiting for %s. The operator goes on: see robotlb status NAMESPACE/NAME, or run the command again", progress.Waiting()), lastErr)
	}
	return nil
}

func (m mover) confirm(ctx context.Context, progress *adoption.Progress, services []*corev1.Service) error {
	if err := m.readBalancers(ctx); err != nil {
		return err
	}
	outcomes, err := outcomesOf(ctx, m.session, services)
	for _, outcome := range outcomes {
		progress.ReadPlan(outcome)
	}
	return err
}

func (m mover) deleteReplaced(ctx context.Context, moves []adoption.Move, agrees func(question string) bool) error {
	for _, move := range moves {
		for _, b := range move.Replaced(m.balancers) {
			m.say(plain(fmt.Sprintf("Balancer %s is replaced, and still billed. Its address, %s, is lost when it is deleted.", b, newBalancerReport(b).address())))
			if !agrees("Delete it?") {
				m.say(plain(fmt.Sprintf("Kept. To delete it later: hcloud load-balancer delete %d", b.ID)))
				continue
			}
			if _, err := m.hetzner.Apply(ctx, b, plan.Delete{Balancer: b}, nil); err != nil {
				return fmt.Errorf("cannot delete balancer %s: %w", b, err)
			}
			m.say(plain("Deleted."))
		}
	}
	return nil
}
