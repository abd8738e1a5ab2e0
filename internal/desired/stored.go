package desired

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"robotlb/internal/annotation"
	"robotlb/internal/notice"
)

// The types of robotlb's conditions. Stored says what each one records.
const (
	ConditionType         = "robotlb/Ready"
	HealthCondition       = "robotlb/TargetsHealthy"
	WritePendingCondition = "robotlb/WritePending"
	HCCMCondition         = "robotlb/ReplacesHCCM"
	NoRetainCondition     = "robotlb/RetainForbidden"
	DeletionCondition     = "robotlb/DeletedWithService"
	ConsentCondition      = "robotlb/AwaitsConsent"
	PrivateCondition      = "robotlb/Private"
	FailedCheckCondition  = "robotlb/HealthCheckRejected"
	FormerCondition       = "robotlb/FormerAddress"
	ExternalCondition     = "robotlb/ExternalBalancer"
)

// ConditionTypes lists all of robotlb's conditions.
var ConditionTypes = []string{
	ConditionType, HealthCondition, WritePendingCondition, HCCMCondition, NoRetainCondition, ConsentCondition, PrivateCondition, FailedCheckCondition, FormerCondition,
	ExternalCondition, DeletionCondition,
}

// OutlastsIgnore reports whether a condition stays under robotlb/ignore, because nothing in Hetzner could bring it back.
func OutlastsIgnore(conditionType string) bool {
	return conditionType == FormerCondition || conditionType == ExternalCondition
}

// Stored is all that robotlb reads back from a Service's status, and ReadStored is the only reader. The status
// outlives a restart and an upgrade, so each field, and each reason that a method names, is part of the storage format.
type Stored struct {
	// Ingress is status.loadBalancer.ingress, which another controller may have written. It must not be changed.
	Ingress []corev1.LoadBalancerIngress
	// Ready is the reason and message of ConditionType, which says whether the balancer is up to date.
	Ready notice.Notice
	// LastAddress is the AddressNote in that message: the balancer's IPv4 address where Ingress does not show it.
	LastAddress netip.Addr
	// LastBalancer is the ID in that message: the balancer that last served the Service.
	LastBalancer int64
	// Health is the reason of HealthCondition. Having one shows that robotlb has served the Service.
	Health notice.Reason
	// Takeover is HCCMCondition, on a Service that robotlb serves in place of HCCM.
	Takeover Takeover
	// WritePending is WritePendingCondition: a request to Hetzner, perhaps of an earlier process, may still take effect.
	WritePending bool
	// ForbidsRetain is DeletionCondition or NoRetainCondition: the Service has been served under a rule with retain: false, and did not ask
	// to retain its balancer then. Without it, such a wish is older than the rule, and the address must not be lost.
	ForbidsRetain bool
	// RetainRefused is NoRetainCondition, which takes the place of DeletionCondition once the Service asks to retain.
	// Earlier releases wrote it whether or not the Service had asked.
	RetainRefused bool
	// AwaitsConsent is ConsentCondition: the Service has been seen without robotlb/allow-address-change while the cluster's
	// balancers are missing. Only then does that annotation count, so that one left from a move does not.
	AwaitsConsent bool
	// WasPrivate is PrivateCondition: the Service has been private, and has not asked to be public since. It outlasts
	// what made it so: an annotation, a default, and the balancer itself.
	WasPrivate bool
	// failedChecks is the message of FailedCheckCondition, so that a restart repeats no test and `robotlb plan` knows of them.
	failedChecks string
	// formers is the message of FormerCondition.
	formers string
	// externals is the message of ExternalCondition, which stands in for the labels that another tool's balancer cannot have.
	externals string
	// HasConditions says that there is some condition of robotlb's, which it must remove when it leaves the Service.
	HasConditions bool
}

// Takeover is how far robotlb has taken a Service over from HCCM.
type Takeover int

// The stages of a takeover.
const (
	NoTakeover Takeover = iota
	// TakingOver means that the finalizers are being swapped.
	TakingOver
	// TakenOver means that HCCM's finalizer has been off. If it is there again, HCCM still runs.
	TakenOver
)

// ReadStored reads a Service's status. It allocates nothing, because it runs for all Services in some reconciles.
func ReadStored(service *corev1.Service) Stored {
	stored := Stored{Ingress: service.Status.LoadBalancer.Ingress}
	for _, condition := range service.Status.Conditions {
		holds := condition.Status == metav1.ConditionTrue
		switch condition.Type {
		case ConditionType:
			stored.Ready = notice.Notice{Reason: notice.Reason(condition.Reason), Message: condition.Message}
			stored.LastAddress, stored.LastBalancer = notedAddress(condition.Message), notedBalancer(stored.Ready)
		case HealthCondition:
			stored.Health = notice.Reason(condition.Reason)
		case HCCMCondition:
			if stored.Takeover = TakingOver; holds {
				stored.Takeover = TakenOver
			}
		case WritePendingCondition:
			stored.WritePending = holds
		case DeletionCondition, NoRetainCondition:
			stored.readRetention(condition.Type, holds)
		case ConsentCondition:
			stored.AwaitsConsent = holds
		case PrivateCondition:
			stored.WasPrivate = holds
		case FailedCheckCondition:
			stored.failedChecks = condition.Message
		case FormerCondition:
			stored.formers = condition.Message
		case ExternalCondition:
			stored.externals = condition.Message
		default:
			continue
		}
		stored.HasConditions = stored.HasConditions || !OutlastsIgnore(condition.Type) || !annotation.Ignores(service.Annotations)
	}
	return stored
}

// HealthMessage returns the message of HealthCondition. It is only for showing, and so not in Stored.
func HealthMessage(service *corev1.Service) string {
	return ptr.Deref(meta.FindStatusCondition(service.Status.Conditions, HealthCondition), metav1.Condition{}).Message
}

func (s *Stored) readRetention(conditionType string, holds bool) {
	if s.ForbidsRetain = s.ForbidsRetain || holds; conditionType == NoRetainCondition {
		s.RetainRefused = holds
	}
}

// Reported reports whether robotlb has said anything about the Service. Until then, its address is somebody else's work.
func (s Stored) Reported() bool { return s.Ready.Reason != "" }

// WasPlanned reports whether the last report followed a plan, which has then found that the Service is not HCCM's.
func (s Stored) WasPlanned() bool {
	reason := s.Ready.Reason
	return s.Reported() && reason != notice.RateLimited && reason != notice.Throttled && reason.Class() != notice.Failure
}

// WaitsForPort reports whether the Service has been refused a port of its shared balancer, which decides who gets it next.
func (s Stored) WaitsForPort() bool { return s.Ready.Reason == notice.PortTaken }

// InConflict reports whether robotlb found the balancer to be somebody else's, so that the address does not show that robotlb served it.
func (s Stored) InConflict() bool { return s.Ready.Reason == notice.BalancerConflict }

// ReportsHandedOver reports whether the Service has been told that its balancer is now another's.
func (s Stored) ReportsHandedOver() bool { return s.Ready.Reason == notice.BalancerHandedOver }

// DeniedByPolicy reports whether the Service may succeed once another balancer of its namespace is gone.
func (s Stored) DeniedByPolicy() bool { return s.Ready.Reason == notice.PolicyDenied }

// LacksPolicy reports whether the operator had no usable policy when it last looked at the Service.
func (s Stored) LacksPolicy() bool { return s.Ready.Reason == notice.PolicyUnusable }

// ReportsMissing reports whether the Service shows that the cluster's balancers are missing. One with StaleConsent has only the reason.
func (s Stored) ReportsMissing() bool {
	return s.AwaitsConsent || s.Ready.Reason == notice.BalancersMissing
}

// WasHealthy reports whether every target passed its health checks when they were last read.
func (s Stored) WasHealthy() bool { return s.Health == notice.TargetsHealthy }

// HasIngress reports whether the status shows an address or a hostname.
func (s Stored) HasIngress() bool { return len(s.Ingress) > 0 }

// HasHostname reports whether the status shows a hostname.
func (s Stored) HasHostname() bool {
	return slices.ContainsFunc(s.Ingress, func(entry corev1.LoadBalancerIngress) bool { return entry.Hostname != "" })
}

// Published returns the addresses that the status shows.
func (s Stored) Published() []netip.Addr {
	var addresses []netip.Addr
	for _, entry := range s.Ingress {
		if ip, err := netip.ParseAddr(entry.IP); err == nil {
			addresses = append(addresses, ip)
		}
	}
	return addresses
}

// Shows reports whether the status is as writing an ingress would leave it. An API server that
// knows ipMode always fills it in, so where it is missing, the server drops it (before 1.30).
func (s Stored) Shows(ingress []corev1.LoadBalancerIngress) bool {
	return slices.EqualFunc(s.Ingress, ingress, func(shown, written corev1.LoadBalancerIngress) bool {
		if shown.IPMode == nil {
			written.IPMode = nil
		}
		return equality.Semantic.DeepEqual(shown, written)
	})
}

// ownConditions returns what a trimmed Service must keep of its conditions.
func ownConditions(service *corev1.Service) []metav1.Condition {
	var own []metav1.Condition
	for _, condition := range service.Status.Conditions {
		if slices.Contains(ConditionTypes, condition.Type) {
			own = append(own, condition)
		}
	}
	return own
}
