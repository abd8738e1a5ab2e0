package balancer

import (
	"slices"

	"robotlb/internal/notice"
	"robotlb/internal/slicex"
)

// Deferral is a change that is asked for and is not made now.
type Deferral struct {
	Part Parts
	// Port is that of the listener which stays as it is, or for whose sake the Part does. It is 0 for none.
	Port  int
	Until Precondition
	// Notice is empty where a warning would be premature, or would repeat that of another Deferral.
	Notice notice.Notice
}

// Precondition is what a Deferral waits for.
type Precondition int

// The preconditions.
const (
	// ChecksHaveRun waits for the new targets, or a new check, to have had time to pass.
	ChecksHaveRun Precondition = iota
	// ChecksPass waits for those that have had that time and fail, or for a node that can be a target.
	ChecksPass
	// RoomForTest waits for a free listener with which to test a new check, or the new targets of a hand-over.
	RoomForTest
	// HandedOver waits for the Service's nodes to take the place of the previous owner's.
	HandedOver
	// OldTargetsGone waits until the balancer can do without the targets that stand in the way.
	OldTargetsGone
	// Private waits for the public interface to go off.
	Private
	// InNetwork waits for the balancer to be in the Service's network.
	InNetwork
	// Fits waits until the listeners, targets and certificates are within the limits of a type.
	Fits
	// InterruptionAllowed waits for robotlb/allow-interruption.
	InterruptionAllowed
	// Confirmed waits for the annotation that accepts a public balancer or a new address.
	Confirmed
)

// Because returns the deferral with a warning that gives its cause and its fix.
func (d Deferral) Because(format string, args ...any) Deferral {
	d.Notice = notice.New(notice.ChangeHeldBack, format, args...)
	return d
}

// Report is what a user should know of a balancer that is not as asked. It has nothing twice.
type Report struct {
	// Warnings include the notices of the deferrals.
	Warnings []notice.Notice
	Deferred []Deferral
}

// Warn adds a warning.
func (r *Report) Warn(reason notice.Reason, format string, args ...any) {
	r.Note(notice.New(reason, format, args...))
}

// Note adds warnings that are formatted already.
func (r *Report) Note(warnings ...notice.Notice) {
	for _, n := range warnings {
		if n.Reason != "" && !slices.Contains(r.Warnings, n) {
			r.Warnings = append(r.Warnings, n)
		}
	}
}

// Defer adds deferrals and their warnings.
func (r *Report) Defer(deferrals ...Deferral) {
	for _, d := range deferrals {
		if r.Note(d.Notice); !slices.Contains(r.Deferred, d) {
			r.Deferred = append(r.Deferred, d)
		}
	}
}

// Withdraw removes a deferral and its warning.
func (r *Report) Withdraw(d Deferral) {
	r.Deferred = slicex.Without(r.Deferred, func(other Deferral) bool { return other == d })
	r.Warnings = slicex.Without(r.Warnings, func(n notice.Notice) bool { return n == d.Notice })
}

// Add appends another report.
func (r *Report) Add(other Report) {
	r.Note(other.Warnings...)
	r.Defer(other.Deferred...)
}

// Clone returns a copy to which more can be added.
func (r Report) Clone() Report { return Report{slices.Clone(r.Warnings), slices.Clone(r.Deferred)} }
