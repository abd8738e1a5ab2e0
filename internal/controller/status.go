package controller

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"robotlb/internal/desired"
	"robotlb/internal/lbsync"
	"robotlb/internal/notice"
	"robotlb/internal/owner"
	"robotlb/internal/summary"
)

// writtenStatus is what robotlb last put in a Service's status.
type writtenStatus struct {
	condition    metav1.Condition
	health       *notice.Notice
	formers      []owner.Former
	writePending bool
	ingress      []corev1.LoadBalancerIngress
	// balancerID is that of the balancer which the ingress shows.
	balancerID int64
	// published is false until the ingress is known to have been written.
	published bool
	// restoreAfter is the earliest time, short of a resync, to write the same ingress again.
	restoreAfter time.Time
	// warnedOverwritten says that StatusOverwritten was raised, and no resync has found the status intact since.
	warnedOverwritten bool
	// restoredEmptied says the same of an emptied status that was restored without waiting for a resync.
	restoredEmptied bool

	// lastSuccess is the condition of the last successful sync. conditionStale
	// says that an unfinished one has replaced it, and may since have become moot.
	lastSuccess    notice.Notice
	conditionStale bool
}

func (w *writtenStatus) isOverwritten(service *corev1.Service) bool {
	return w.published && !desired.ReadStored(service).Shows(w.ingress)
}

// writeStatus writes the summary's condition and addresses in one patch, if either differs.
func (r *Reconciler) writeStatus(ctx context.Context, tracked *trackedService, service *liveService, result lbsync.Result, s summary.Summary) error {
	written, now := &tracked.status, r.Clock.Now()
	written.writePending = result.WritePending
	if s.SetHealth {
		written.health = s.Health
		tracked.health.Store(result.Health)
	}
	if s.SetFormers {
		written.formers = s.Formers
	}
	if s.SetIngress {
		mayRestore := result.Trigger == lbsync.Resync && !result.Early || result.Forced || !now.Before(written.restoreAfter)
		if written.isOverwritten(service.Service) {
			// Restoring the address in answer to each write of another controller would never end.
			r.warnOverwritten(ctx, tracked)
			s.SetIngress = mayRestore || !equality.Semantic.DeepEqual(s.Ingress, written.ingress)
		} else if mayRestore {
			written.warnedOverwritten, written.restoredEmptied = false, false
		}
	}
	all, _ := r.Hetzner.Balancers()
	s.Externals, s.SetExternals = summary.Externals(desired.ReadStored(service.Service).Externals(), result, all), true
	err := r.patchStatus(ctx, tracked, service, s)
	if s.SetIngress {
		// After an error it is unknown what the status holds, so a difference is not blamed on another controller.
		written.ingress, written.published, written.restoreAfter = s.Ingress, err == nil, now.Add(r.Resync)
		written.balancerID = cmp.Or(s.BalancerID, written.balancerID)
	}
	if written.conditionStale = result.Phase != lbsync.Synced && result.Phase != lbsync.Paused || err != nil; !written.conditionStale {
		written.lastSuccess = *s.Condition
	}
	return err
}

var privateCondition = metav1.Condition{
	Type: desired.PrivateCondition, Reason: "HasBeenPrivate", Message: `The Service gets no public port until it has robotlb/lb-public-interface: "true".`,
}

func (r *Reconciler) patchStatus(ctx context.Context, tracked *trackedService, service *liveService, s summary.Summary) error {
	now := r.Clock.Now()
	tracked.status.condition = readyCondition(*s.Condition, now)
	tracked.ready.Store(tracked.status.condition.Status == metav1.ConditionTrue)
	return service.patchStatus(ctx, func(service *corev1.Service) { setStatus(service, s, tracked.status.writePending, now) })
}

// setStatus puts a summary, which must have a condition, in the Service's status.
func setStatus(service *corev1.Service, s summary.Summary, writePending bool, now time.Time) {
	meta.SetStatusCondition(&service.Status.Conditions, readyCondition(*s.Condition, now))
	if s.SetHealth {
		setHealth(service, s.Health, now)
	}
	if s.SetAwaitsConsent {
		setAwaitsConsent(service, s.AwaitsConsent, now)
	}
	if s.SetPrivate {
		setWhile(service, s.Private, now, privateCondition)
	}
	if s.SetFailedChecks {
		setWhile(service, len(s.FailedChecks) > 0, now, metav1.Condition{Type: desired.FailedCheckCondition, Reason: "TestFailed", Message: desired.FailedChecksNote(s.FailedChecks)})
	}
	if s.SetFormers {
		setFormers(service, s.Formers, now)
	}
	if s.SetExternals {
		setExternals(service, s.Externals, now)
	}
	setPendingWrite(service, writePending, now)
	if s.SetIngress && !desired.ReadStored(service).Shows(s.Ingress) {
		service.Status.LoadBalancer.Ingress = s.Ingress
	}
}

func setFormers(service *corev1.Service, formers []owner.Former, now time.Time) {
	setWhile(service, len(formers) > 0, now, metav1.Condition{Type: desired.FormerCondition, Reason: "Moved", Message: desired.FormersNote(formers)})
}

func readyCondition(report notice.Notice, now time.Time) metav1.Condition {
	condition := metav1.Condition{
		Type: desired.ConditionType, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(now),
		Reason: string(report.Reason), Message: notice.Cut(report.Message, maxNoteBytes),
	}
	if report.Reason == notice.BalancerReady {
		condition.Status = metav1.ConditionTrue
	}
	return condition
}

// checkStatus is for a Service whose hash is unchanged. It reports an address
// that was overwritten, and puts back the condition after an edit was reverted.
func (r *Reconciler) checkStatus(ctx context.Context, tracked *trackedService, seen *corev1.Service) error {
	written := &tracked.status
	if !written.conditionStale && (written.warnedOverwritten || !written.isOverwritten(seen)) {
		return nil
	}
	service, err := r.rereadService(ctx, seen)
	if service == nil {
		return err
	}
	if written.isOverwritten(service.Service) {
		r.warnOverwritten(ctx, tracked)
	}
	if written.conditionStale {
		err = r.patchStatus(ctx, tracked, service, summary.Summary{Condition: &written.lastSuccess})
		written.conditionStale = err != nil
	}
	return ignoreSuperseded(err)
}

func (r *Reconciler) warnOverwritten(ctx context.Context, tracked *trackedService) {
	if tracked.status.warnedOverwritten {
		return
	}
	tracked.status.warnedOverwritten = true
	tracked.events.emit(ctx, notice.New(notice.StatusOverwritten,
		"Another controller overwrote the Service's address. To avoid an update loop, robotlb restores it only at the next resync. "+
			"To stop this, set loadBalancerClass: %s, so that other controllers ignore the Service. It can be set only on a new Service: "+
			"annotate this one with robotlb/deletion-policy: retain before you re-create it, and it keeps its address.", r.Settings.Class))
}

// setWhile keeps a condition that is either True or absent.
func setWhile(service *corev1.Service, holds bool, now time.Time, condition metav1.Condition) {
	if !holds {
		meta.RemoveStatusCondition(&service.Status.Conditions, condition.Type)
		return
	}
	condition.Status, condition.LastTransitionTime = metav1.ConditionTrue, metav1.NewTime(now)
	meta.SetStatusCondition(&service.Status.Conditions, condition)
}
