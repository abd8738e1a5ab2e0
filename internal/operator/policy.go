package operator

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/policy"
	"robotlb/internal/policyfile"
)

// namespaceListTimeout bounds the wait for the first list of namespaces when a reload brings a selector.
const namespaceListTimeout = 30 * time.Second

// livePolicy is a controller.Policy on the policy file. It watches the namespaces only once a rule
// has a selector, because that needs a permission of its own.
type livePolicy struct {
	*policyfile.Source
	config     Config
	kubernetes client.Client
	shared     cache.Cache
	services   *informers
	enqueuer   *enqueuer

	namespaces atomic.Pointer[toolscache.Store]
}

func (p *livePolicy) RuleFor(namespace string) (*policy.Rule, bool) {
	rules := p.Policy()
	if !rules.NeedsLabels(namespace) {
		return rules.RuleFor(namespace, nil), true
	}
	item, _, _ := (*p.namespaces.Load()).GetByKey(namespace)
	if cached, found := item.(*corev1.Namespace); found {
		return rules.RuleFor(namespace, cached.Labels), true
	}
	return nil, false
}

// prepare starts the watch that a policy needs, before that policy takes effect.
func (p *livePolicy) prepare(ctx context.Context, rules *policy.Policy) error {
	if !rules.UsesSelectors() || p.namespaces.Load() != nil {
		return nil
	}
	if err := checkPermissions(ctx, p.kubernetes, selectorPermissions); err != nil {
		return fmt.Errorf("a rule of the policy has a namespaceSelector: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, namespaceListTimeout)
	defer cancel()
	informer, err := sharedInformer(ctx, p.shared, &corev1.Namespace{})
	if err == nil {
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(after any) { p.namespaceChanged(nil, after) },
			UpdateFunc: p.namespaceChanged,
		})
	}
	if err != nil {
		return fmt.Errorf("cannot watch the namespaces for a namespaceSelector of the policy: %w", err)
	}
	p.namespaces.Store(new(informer.GetStore()))
	return nil
}

func (p *livePolicy) namespaceChanged(before, after any) {
	old, existed := before.(*corev1.Namespace)
	if namespace, ok := after.(*corev1.Namespace); ok && (!existed || !maps.Equal(old.Labels, namespace.Labels)) {
		p.wake(func(service *corev1.Service) bool { return service.Namespace == namespace.Name })
	}
}

func (p *livePolicy) wake(concerned func(*corev1.Service) bool) {
	for _, service := range p.services.Services() {
		if concerned(service) {
			p.enqueuer.add(client.ObjectKeyFromObject(service))
		}
	}
}

// Start implements manager.Runnable.
func (p *livePolicy) Start(ctx context.Context) error {
	p.Watch(log.IntoContext(ctx, p.config.Logger), p.config.Clock,
		func(rules *policy.Policy) error { return p.prepare(ctx, rules) },
		func() { p.wake(func(*corev1.Service) bool { return true }) })
	return nil
}

// NeedLeaderElection is false, because a standby must take over with the current policy.
func (*livePolicy) NeedLeaderElection() bool { return false }
