package controller

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/balancer"
	"robotlb/internal/desired"
	"robotlb/internal/slicex"
)

// The WritePending condition is how one process tells the next, after a crash or
// a change of leader, that a request to Hetzner may still take effect.

func hasPendingWrite(service *corev1.Service) bool { return desired.ReadStored(service).WritePending }

func withPendingWrite(services []*corev1.Service) []balancer.Key {
	return slicex.Map(slicex.Filter(services, hasPendingWrite), desired.KeyOf)
}

func setPendingWrite(service *corev1.Service, pending bool, now time.Time) {
	setWhile(service, pending, now, metav1.Condition{
		Type: desired.WritePendingCondition, Reason: "Unanswered", Message: "A request to Hetzner has not been answered, and may still take effect.",
	})
}

// announceWrite sets the condition ahead of a request. It fails only for a Service
// that has been superseded: a status that cannot be written must not freeze the targets.
func (s *liveService) announceWrite(ctx context.Context, now time.Time) error {
	err := s.patchStatus(ctx, func(service *corev1.Service) { setPendingWrite(service, true, now) })
	if err == nil || errors.Is(err, errSuperseded) {
		return err
	}
	log.FromContext(ctx).Error(err, "Could not write the Service's status")
	return nil
}
