package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/balancer"
	"robotlb/internal/cli/diagnosis"
	"robotlb/internal/cli/preview"
	"robotlb/internal/desired"
	"robotlb/internal/notice"
)

// isReportedOn reports whether an operator serves the Service, whatever this command's settings say. One that has failed from the start has no finalizer.
func isReportedOn(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && desired.ReadStored(service).Reported()
}

// asReported describes a Service from its conditions and events, for when its balancer cannot be read.
func (s *session) asReported(ctx context.Context, service *corev1.Service, r *pathReport) (diagnosis.Input, serviceStatus) {
	in, stored := diagnosis.Input{Settings: s.settings, BalancerUnseen: true}, desired.ReadStored(service)
	// A tenant cannot read the operator's settings, but a condition shows that they cover the Service.
	if class := service.Spec.LoadBalancerClass; stored.Reported() {
		if in.Settings.RequireClass = false; class != nil {
			in.Settings.Class = *class
		}
	}
	in.Subject, in.Role = preview.Subject{Service: service}, in.Settings.Role(service)
	if in.Role == desired.Ignore {
		in.Outcome = preview.Check(preview.Settings{Cluster: in.Settings}, []preview.Subject{in.Subject})[0]
		return in, ownStatus(in.Outcome, balancer.Project{})
	}
	r.sees(partNodes, eachObject(ctx, s.kubernetes, &corev1.NodeList{}, "Nodes", "", func(node *corev1.Node) {
		in.Topology.Nodes = append(in.Topology.Nodes, desired.TrimNode(node))
	}))
	var events corev1.EventList
	r.sees(partEvents, s.kubernetes.List(ctx, &events, client.InNamespace(service.Namespace),
		client.MatchingFields{"involvedObject.uid": string(service.UID), "reportingComponent": "robotlb", "type": corev1.EventTypeWarning}))

	if stored.Ready.Reason.Class() == notice.Failure {
		in.Failure = &stored.Ready
	} else if stored.Ready.Reason.Degrades() {
		in.Warnings = []notice.Notice{stored.Ready}
	}
	in.Warnings = append(in.Warnings, recentWarnings(events.Items, stored, time.Now())...)
	return in, serviceStatus{
		Namespace: service.Namespace, Name: service.Name, State: reportedState(in.Outcome, stored),
		Unhealthy: []unhealthyTarget{}, Error: in.Failure, Warnings: orEmpty(in.Warnings),
	}
}

func reportedState(o preview.Outcome, stored desired.Stored) state {
	switch {
	case stored.Ready.Reason.Degrades():
		return state(stored.Ready.Reason)
	case o.Role == desired.Release:
		return stateReleasing
	case stored.Health == notice.NoHealthyTargets:
		return stateUnhealthy
	case stored.Ready.Reason == notice.BalancerReady:
		return stateReady
	case !stored.Reported() && slices.ContainsFunc(o.Warnings, func(n notice.Notice) bool { return n.Reason == notice.OtherController }):
		return state(notice.OtherController)
	}
	return statePending
}

// recentWarnings returns the events with their age, since they may no longer hold. It leaves out repeats,
// and what a condition says better or shows to be over.
func recentWarnings(events []corev1.Event, stored desired.Stored, now time.Time) []notice.Notice {
	lastSeen := func(event corev1.Event) time.Time {
		return cmp.Or(event.Series, &corev1.EventSeries{LastObservedTime: event.EventTime}).LastObservedTime.Time
	}
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return lastSeen(b).Compare(lastSeen(a)) })
	covered := map[notice.Reason]bool{stored.Ready.Reason: true, notice.SyncLoadBalancerFailed: true, notice.NoHealthyTargets: true}
	said := map[string]bool{}
	var warnings []notice.Notice
	for _, event := range events {
		reason := notice.Reason(event.Reason)
		if !covered[reason] && !said[event.Message] && (!reason.Degrades() || stored.Ready.Reason.Degrades()) {
			warnings = append(warnings, notice.Notice{Reason: reason, Message: fmt.Sprintf("%s (%s ago)", event.Message, duration.HumanDuration(max(now.Sub(lastSeen(event)), 0)))})
		}
		// Several pieces of advice can share a reason, such as one for each unknown annotation.
		said[event.Message], covered[reason] = true, covered[reason] || reason.Degrades()
	}
	return warnings
}
