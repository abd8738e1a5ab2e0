package controller

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
)

func awaitsConsent(service *corev1.Service) bool { return desired.ReadStored(service).AwaitsConsent }

func setAwaitsConsent(service *corev1.Service, awaits bool, now time.Time) {
	setWhile(service, awaits, now, metav1.Condition{
		Type: desired.ConsentCondition, Reason: string(notice.BalancersMissing),
		Message: `The cluster's balancers are missing. From now on, robotlb/allow-address-change: "true" on this Service confirms that they are gone.`,
	})
}

// dropServedSign makes desired.Settings.ServedSign return NotServed.
func dropServedSign(service *corev1.Service, doing string, now time.Time) {
	meta.RemoveStatusCondition(&service.Status.Conditions, desired.HealthCondition)
	if !desired.ReadStored(service).Reported() {
		meta.SetStatusCondition(&service.Status.Conditions, readyCondition(notice.Notice{Reason: notice.Progressing, Message: doing}, now))
	}
}

// announceDelete keeps a balancer that robotlb deletes from counting as missing, also after a crash.
// A status that cannot be written must not hold up the deletion.
func (s *liveService) announceDelete(ctx context.Context, now time.Time) {
	if s.settings.Role(s.Service) != desired.Release {
		// The Service has moved, and shows its new balancer.
		return
	}
	err := s.patchStatus(ctx, func(service *corev1.Service) { dropServedSign(service, "robotlb is deleting the balancer.", now) })
	if ignoreSuperseded(err) != nil {
		log.FromContext(ctx).Error(err, "Could not write the Service's status")
	}
}

// spreadMissing has the other Services synced now, after one has gained or lost desired.ConsentCondition.
func (r *Reconciler) spreadMissing(service *corev1.Service) {
	missing := awaitsConsent(service)
	others := slices.DeleteFunc(slices.Clone(r.Cache.Services()), func(other *corev1.Service) bool { return other.UID == service.UID })
	if missing && slices.ContainsFunc(others, awaitsConsent) {
		return
	}
	for _, other := range others {
		if desired.ReadStored(other).ReportsMissing() != missing {
			r.backoff.Forget(client.ObjectKeyFromObject(other))
			r.resyncNow([]balancer.Key{desired.KeyOf(other)})
		}
	}
}
