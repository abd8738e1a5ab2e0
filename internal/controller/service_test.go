package controller

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"robotlb/internal/notice"
	"robotlb/internal/testing/fixtures"
)

func TestAPatchIsMadeAgainAfterAConflict(t *testing.T) {
	const theirs, ours = "example.com/theirs", "example.com/ours"
	for conflicts, succeeds := range map[int]bool{1: true, 4: true, 5: false} {
		ctx, stored := t.Context(), fixtures.Service("shop", "web")
		api := fake.NewClientBuilder().WithObjects(stored).Build()
		service := &liveService{Service: stored.DeepCopy(), client: api}
		tries := 0
		err := service.patch(ctx, "finalizer", func(s *corev1.Service) { s.Finalizers = append(s.Finalizers, ours) }, func(s *corev1.Service, patch client.Patch) error {
			if tries++; tries <= conflicts {
				stored.Finalizers = []string{theirs}
				if err := api.Update(ctx, stored); err != nil {
					t.Fatal(err)
				}
			}
			return api.Patch(ctx, s, patch)
		})
		if succeeds && (err != nil || !slices.Equal(service.Finalizers, []string{theirs, ours})) || !succeeds && (err == nil || notice.From(err).Reason != notice.KubernetesError) {
			t.Errorf("%d conflicts: got %v and the finalizers %v", conflicts, err, service.Finalizers)
		}
	}
}

func TestAnInterruptedPatchFails(t *testing.T) {
	service := &liveService{Service: fixtures.Service("shop", "web")}
	err := service.patch(t.Context(), "status", func(s *corev1.Service) { s.Finalizers = []string{"example.com/a"} }, func(*corev1.Service, client.Patch) error {
		return context.DeadlineExceeded
	})
	if err == nil || errors.Is(err, errSuperseded) {
		t.Errorf("got %v, want a failure", err)
	}
}
