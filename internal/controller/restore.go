package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/desired"
	"robotlb/internal/notice"
)

// restoreEmptiedStatus puts back from memory an address that another controller removed, because
// external-dns would delete its records. It comes before the hash cache and the backoff, and needs
// no Hetzner request. A repeat waits for the resync.
func (r *Reconciler) restoreEmptiedStatus(ctx context.Context, seen *corev1.Service, state desired.State) {
	if state.Role != desired.Serve || state.Err != nil || desired.ReadStored(seen).HasIngress() {
		return
	}
	tracked := r.services.get(client.ObjectKeyFromObject(seen))
	if tracked == nil || tracked.uid != seen.UID || !r.mayRestore(&tracked.status, state) {
		return
	}
	restored, err := r.fillStatus(ctx, seen, &tracked.status)
	if ignoreSuperseded(err) != nil {
		log.FromContext(ctx).Error(err, "Could not restore the Service's status")
	}
	if restored {
		tracked.status.restoredEmptied = true
		tracked.events.emit(ctx, notice.New(notice.StatusOverwritten,
			"Another controller removed the Service's address, and robotlb has put it back. If that happens again, it waits for its next resync. "+
				"Find that controller in the Service's managedFields or the audit log, and make it leave the Service alone."))
	}
}

// mayRestore also checks that the remembered address is of a balancer that is still the Service's, as far as is known.
func (r *Reconciler) mayRestore(written *writtenStatus, state desired.State) bool {
	if !written.published || len(written.ingress) == 0 || written.restoredEmptied {
		return false
	}
	all, _ := r.Hetzner.Balancers()
	// Without its status, a Service that has just moved seems to be on its former balancer.
	for part := &state; part != nil; part = part.Other {
		if claim, found := part.Find(all); found && claim.Balancer.ID == written.balancerID {
			return part.Listens(claim.Balancer)
		}
	}
	return false
}

func (r *Reconciler) fillStatus(ctx context.Context, seen *corev1.Service, written *writtenStatus) (restored bool, err error) {
	service, err := r.rereadService(ctx, seen)
	if service == nil {
		return false, err
	}
	err = service.patchStatus(ctx, func(service *corev1.Service) {
		if restored = !desired.ReadStored(service).HasIngress(); restored {
			service.Status.LoadBalancer.Ingress = written.ingress
			meta.SetStatusCondition(&service.Status.Conditions, written.condition)
			setHealth(service, written.health, r.Clock.Now())
			setFormers(service, written.formers, r.Clock.Now())
		}
	})
	return restored && err == nil, err
}
