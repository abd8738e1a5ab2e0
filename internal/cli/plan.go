package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/manifest"
	"robotlb/internal/cli/preview"
	"robotlb/internal/options"
)

type planFlags struct {
	commonFlags
	files            []string
	offline          bool
	detailedExitCode bool
}

func (a *app) planCommand() *cobra.Command {
	var f planFlags
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what the operator would do now, or with manifests that are not applied yet",
		Long: "Shows, for each Service, what the operator would do now. It writes nothing to\n" +
			"Hetzner or Kubernetes, and works with a read-only token.",
		Example: "  PROGRAM plan --context production\n" +
			"  PROGRAM plan -f service.yaml --detailed-exitcode\n" +
			"  helm template ./chart | PROGRAM plan --offline -f -",
		Args: noArguments("plan takes no arguments; put -f before each file, or name their directory"),
		RunE: func(command *cobra.Command, _ []string) error { return a.plan(command.Context(), f) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&f.files, "filename", "f", nil, fmt.Sprintf(
		"Plan the Services in a YAML or JSON `file` or a directory of them, as if they were applied; - is standard input. Repeatable, up to %d MiB in all.", manifest.MaxInput>>20))
	flags.BoolVar(&f.offline, "offline", false, "With -f, check the annotations and the policy alone, with no cluster and no token.")
	flags.BoolVar(&f.detailedExitCode, "detailed-exitcode", false, "Exit with 0 for no change, 2 for changes and 1 for errors.")
	f.register(command, "Only this `namespace`, instead of all. With -f, the namespace of manifests that name none.")
	return command
}

func (a *app) plan(ctx context.Context, f planFlags) error {
	o, err := a.resolve(f.commonFlags)
	if err != nil {
		return err
	}
	var result prediction
	switch {
	case f.offline && f.settingsFrom != "":
		err = errors.New("--settings-from reads the cluster, and --offline does not: give only one")
	case len(f.files) > 0:
		result, err = a.planFiles(ctx, o, f)
	case f.offline:
		err = errors.New("--offline checks manifests; name them with -f FILE, or -f - for standard input")
	default:
		result, err = a.planCluster(ctx, o, f.commonFlags)
	}
	if err != nil {
		return err
	}
	report := newPlanReport(result, f.offline)
	switch {
	case report.Summary.Errors > 0:
		a.exit = exitError
	case report.Summary.changes() > 0 && f.detailedExitCode:
		a.exit = exitChanges
	}
	return a.print(f.output, report)
}

func (a *app) planCluster(ctx context.Context, o options.Options, f commonFlags) (prediction, error) {
	s, err := a.connect(ctx, o, f)
	if err != nil {
		return prediction{}, err
	}
	subjects, err := s.liveSubjects(ctx, f.namespace)
	if err != nil {
		return prediction{}, err
	}
	return s.predictWithStrays(ctx, subjects, func(key balancer.Key) bool { return f.namespace == "" || key.Namespace == f.namespace })
}

func (s *session) predictWithStrays(ctx context.Context, subjects []preview.Subject, inScope func(balancer.Key) bool) (prediction, error) {
	f, err := s.predict(ctx, subjects)
	if err == nil {
		f.strays, err = s.strays(ctx, f, inScope)
	}
	return f, err
}

func (a *app) planFiles(ctx context.Context, o options.Options, f planFlags) (prediction, error) {
	input, err := manifest.Read(f.files, a.Stdin)
	if err != nil {
		return prediction{}, err
	}
	if f.offline {
		return planOffline(o, input, cmp.Or(f.namespace, metav1.NamespaceDefault))
	}
	s, err := a.connect(ctx, o, f.commonFlags)
	if err != nil {
		return prediction{}, err
	}
	if f.namespace == "" {
		if f.namespace, _, err = o.Kubernetes.Namespace(); err != nil {
			return prediction{}, fmt.Errorf("cannot tell the kubeconfig's namespace; give one with -n: %w", err)
		}
	}
	setNamespace(input.Services, f.namespace)
	live, err := s.liveServices(ctx, input.Services)
	if err != nil {
		return prediction{}, err
	}
	s.appliedLabels = input.NamespaceLabels
	subjects := simulateApply(input.Services, live)
	return s.predictWithStrays(ctx, subjects, func(key balancer.Key) bool {
		return slices.ContainsFunc(subjects, func(subject preview.Subject) bool { return balancer.Key(subject.Key()) == key })
	})
}

func planOffline(o options.Options, input manifest.Input, namespace string) (prediction, error) {
	policyFile, err := o.Policy()
	if err != nil {
		return prediction{}, err
	}
	setNamespace(input.Services, namespace)
	settings := preview.Settings{Cluster: o.Settings, Policy: policyFile.Policy(), NamespaceLabels: input.NamespaceLabels}
	return prediction{outcomes: preview.Check(settings, simulateApply(input.Services, nil)), settings: newSettingsReport(sourceLocal)}, nil
}

func setNamespace(manifests []manifest.Manifest, namespace string) {
	for _, m := range manifests {
		m.Service.Namespace = cmp.Or(m.Service.Namespace, namespace)
	}
}

// liveServices returns the untrimmed Services in the cluster that the manifests would edit.
func (s *session) liveServices(ctx context.Context, manifests []manifest.Manifest) (map[types.NamespacedName]*corev1.Service, error) {
	sources := map[types.NamespacedName]string{}
	for _, m := range manifests {
		key := client.ObjectKeyFromObject(m.Service)
		if first, twice := sources[key]; twice {
			return nil, fmt.Errorf("%s: Service %s is in %s too; plan one of them at a time", m.Source, key, first)
		}
		sources[key] = m.Source
	}
	live := map[types.NamespacedName]*corev1.Service{}
	err := s.eachService(ctx, commonNamespace(maps.Keys(sources)), func(service *corev1.Service) {
		if key := client.ObjectKeyFromObject(service); sources[key] != "" {
			live[key] = service.DeepCopy()
		}
	})
	return live, err
}

func simulateApply(manifests []manifest.Manifest, live map[types.NamespacedName]*corev1.Service) []preview.Subject {
	subjects := make([]preview.Subject, len(manifests))
	for i, m := range manifests {
		current := live[client.ObjectKeyFromObject(m.Service)]
		subject := preview.Subject{New: current == nil, Source: m.Source, Notes: m.Notes, Err: m.Err}
		if m.Err == nil {
			subject.Service, subject.Err = m.SimulateApply(current)
		}
		// A manifest that the API server would reject leaves the live Service unchanged.
		subject.Service = cmp.Or(subject.Service, current, m.Service)
		subjects[i] = subject
	}
	return subjects
}
