package notice

// Reason is the stable name of a notice. Users match on these in alerts and
// scripts, so a reason is never renamed.
type Reason string

// Reasons of Normal events, and of the condition while all is well.
const (
	BalancerCreated  Reason = "BalancerCreated"
	BalancerAdopted  Reason = "BalancerAdopted"
	BalancerChanged  Reason = "BalancerChanged"
	BalancerDeleted  Reason = "BalancerDeleted"
	BalancerRetained Reason = "BalancerRetained"
	BalancerReady    Reason = "BalancerReady"
	Progressing      Reason = "Progressing"
)

// Reasons of the condition robotlb/TargetsHealthy. NoHealthyTargets is also a Warning event.
const (
	TargetsHealthy       Reason = "TargetsHealthy"
	SomeTargetsUnhealthy Reason = "SomeTargetsUnhealthy"
	HealthUnknown        Reason = "HealthUnknown"
	NoHealthyTargets     Reason = "NoHealthyTargets"
)

// SyncLoadBalancerFailed is the event of every failed attempt. The reasons
// below it name the cause in the condition.
const (
	SyncLoadBalancerFailed Reason = "SyncLoadBalancerFailed"

	InvalidAnnotation       Reason = "InvalidAnnotation"
	ConflictingSettings     Reason = "ConflictingSettings"
	SourceRangesUnsupported Reason = "SourceRangesUnsupported"
	ExposureUnconfirmed     Reason = "ExposureUnconfirmed"
	PolicyDenied            Reason = "PolicyDenied"
	PolicyUnusable          Reason = "PolicyUnusable"
	BalancerConflict        Reason = "BalancerConflict"
	BalancerHandedOver      Reason = "BalancerHandedOver"
	BalancersMissing        Reason = "BalancersMissing"
	SharingRefused          Reason = "SharingRefused"
	NetworkNotFound         Reason = "NetworkNotFound"
	NetworkUnusable         Reason = "NetworkUnusable"
	UnknownType             Reason = "UnknownType"
	UnknownLocation         Reason = "UnknownLocation"
	CertificateNotFound     Reason = "CertificateNotFound"
	PrimaryIPUnavailable    Reason = "PrimaryIPUnavailable"
	TokenRefused            Reason = "TokenRefused"
	QuotaExceeded           Reason = "QuotaExceeded"
	HetznerRefused          Reason = "HetznerRefused"
	HetznerUnavailable      Reason = "HetznerUnavailable"
	ActionFailed            Reason = "ActionFailed"
	KubernetesError         Reason = "KubernetesError"
	UnexpectedError         Reason = "UnexpectedError"
)

// Reasons of Warning events about a Service that is still being served.
const (
	Paused             Reason = "Paused"
	NoUsablePort       Reason = "NoUsablePort"
	TooManyPorts       Reason = "TooManyPorts"
	PortTaken          Reason = "PortTaken"
	PortNotGranted     Reason = "PortNotGranted"
	NoTargets          Reason = "NoTargets"
	TargetRefused      Reason = "TargetRefused"
	ImmutableSetting   Reason = "ImmutableSetting"
	ChangeHeldBack     Reason = "ChangeHeldBack"
	CertificateFailed  Reason = "CertificateFailed"
	AddressBlocked     Reason = "AddressBlocked"
	NoLongerServed     Reason = "NoLongerServed"
	RateLimited        Reason = "RateLimited"
	Throttled          Reason = "Throttled"
	CertificatePending Reason = "CertificatePending"

	PortSkipped             Reason = "PortSkipped"
	TooManyTargets          Reason = "TooManyTargets"
	NodeWithoutAddress      Reason = "NodeWithoutAddress"
	UnknownAnnotation       Reason = "UnknownAnnotation"
	IneffectiveAnnotation   Reason = "IneffectiveAnnotation"
	ForeignAnnotation       Reason = "ForeignAnnotation"
	UnsupportedField        Reason = "UnsupportedField"
	SourceRangesNotEnforced Reason = "SourceRangesNotEnforced"
	PrivacyNotEnforced      Reason = "PrivacyNotEnforced"
	ProtocolMismatch        Reason = "ProtocolMismatch"
	CheckPortAmbiguous      Reason = "CheckPortAmbiguous"
	RedirectUnverified      Reason = "RedirectUnverified"
	HealthCheckFallback     Reason = "HealthCheckFallback"
	NameTaken               Reason = "NameTaken"
	OtherController         Reason = "OtherController"
	SharedSettingIgnored    Reason = "SharedSettingIgnored"
	DuplicateBalancer       Reason = "DuplicateBalancer"
	OrphanListenerClosed    Reason = "OrphanListenerClosed"
	AddressChanged          Reason = "AddressChanged"
	ProtectionKept          Reason = "ProtectionKept"
	StatusOverwritten       Reason = "StatusOverwritten"
	ActionStuck             Reason = "ActionStuck"
	CertificateExpiring     Reason = "CertificateExpiring"
	TypeDeprecated          Reason = "TypeDeprecated"
)

// Class says where a reason appears and what it does to the condition.
type Class int

const (
	// Normal is a Normal event.
	Normal Class = iota
	// State appears only in the condition.
	State
	// Failure is the cause of a failed attempt: it is the condition's reason,
	// and its message is that of the SyncLoadBalancerFailed event.
	Failure
	// Degrading is a Warning event that also turns the condition False.
	Degrading
	// Advisory is a Warning event that leaves the condition alone.
	Advisory
)

// Entry documents one reason.
type Entry struct {
	Reason  Reason
	Class   Class
	Meaning string
	Fix     string
}

// Reference lists every reason. The manual's page on events is generated from it.
var Reference = []Entry{
	{BalancerCreated, Normal, "A balancer was created.", ""},
	{BalancerAdopted, Normal, "An existing balancer became this Service's. It keeps its address.", ""},
	{BalancerChanged, Normal, "The balancer was changed in place.", ""},
	{BalancerDeleted, Normal, "The balancer was deleted.", ""},
	{BalancerRetained, Normal, "The balancer was emptied and kept. It is still billed.", ""},

	{BalancerReady, State, "The balancer is up to date.", ""},
	{Progressing, State, "A change or its health check is under way, or Hetzner left a request unanswered.", "Wait up to 90 s."},
	{CertificatePending, State, "Hetzner is issuing a certificate. The port stays as it is.", "Wait some minutes."},
	{TargetsHealthy, State, "`robotlb/TargetsHealthy` is True: no target fails a check that it should pass.", ""},
	{SomeTargetsUnhealthy, State, "`robotlb/TargetsHealthy` is True: some targets fail, but every port has a healthy one.", "Run `robotlb status --unhealthy`."},
	{HealthUnknown, State, "`robotlb/TargetsHealthy` is Unknown: Hetzner has not finished checking.", "Wait a minute."},

	{SyncLoadBalancerFailed, Advisory, "An attempt failed. The condition has the reason.", "robotlb retries after 5 s, doubling to 300 s, and at once when you edit the Service."},
	{InvalidAnnotation, Failure, "A value is not allowed, so [that setting stays](annotations.md#broken-settings), and no balancer is created.", "Correct it."},
	{ConflictingSettings, Failure, "Two settings contradict each other, so neither applies, and no balancer is created.", "Change one."},
	{SourceRangesUnsupported, Failure, "Hetzner cannot enforce the Service's source ranges, so it gets no balancer.", "Make it private, or set `robotlb/ignore-source-ranges`."},
	{ExposureUnconfirmed, Failure, "The Service [seems meant to be private](annotations.md#other-words-for-private), or [has been](safety.md#nothing-is-exposed-by-surprise), so it gets no public balancer.", "Set `robotlb/lb-public-interface` to `false` or `true`."},
	{PolicyDenied, Failure, "[The namespace's rule](multi-tenancy.md) forbids a setting.", "Use an allowed value, or ask the administrator."},
	{PolicyUnusable, Failure, "[No policy has loaded](multi-tenancy.md#without-a-usable-policy), so only targets change.", "Correct the file; see robotlb's log."},
	{BalancerConflict, Failure, "The name or address is another balancer's, or the Service is HCCM's.", "Choose another name, run `robotlb adopt`, or leave it to one controller."},
	{BalancerHandedOver, Failure, "The balancer was [handed to another Service](addresses.md#the-previous-owner).", "Delete this one, take it back with `robotlb adopt`, or set `robotlb/allow-address-change`."},
	{BalancersMissing, Failure, "The token's project has none of this cluster's balancers, so none is created.", "[Check the token](troubleshooting.md#all-balancers-are-missing)."},
	{SharingRefused, Failure, "The [shared](sharing.md#balancer-wide-settings) or [another tool's](guests.md#limits) balancer cannot take this Service.", "Change its settings, or the balancer."},
	{NetworkNotFound, Failure, "The project has no such network.", "Correct `robotlb/lb-network` or its default."},
	{NetworkUnusable, Failure, "The balancer cannot join the network.", "Correct the location, subnet or address."},
	{UnknownType, Failure, "Hetzner has no such type.", "Use a listed one."},
	{UnknownLocation, Failure, "Hetzner has no such location or zone.", "Use a listed one."},
	{CertificateNotFound, Failure, "The project has no such certificate.", "Upload it, or correct `robotlb/lb-certificates`."},
	{PrimaryIPUnavailable, Failure, "The Primary IP is missing or cannot be used.", "Choose a free one that `ROBOTLB_PRIMARY_IP_SELECTOR` allows."},
	{TokenRefused, Failure, "The token is unknown or read-only.", "Use a Read & Write token."},
	{QuotaExceeded, Failure, "A limit of the account or the type is reached.", "Free something, or raise the limit."},
	{HetznerRefused, Failure, "Hetzner refused a change. The others were made.", "Follow its reason."},
	{HetznerUnavailable, Failure, "Hetzner's API is unreachable, failing or busy.", "If it lasts, check Hetzner's status page."},
	{ActionFailed, Failure, "Hetzner accepted a change, and then failed.", "If it repeats, see the Hetzner Console."},
	{KubernetesError, Failure, "The Kubernetes API refused a request.", "Check RBAC permissions and admission webhooks."},
	{UnexpectedError, Failure, "Any other error.", "See robotlb's log."},

	{Paused, Degrading, "`robotlb/paused` [stops all writes](safety.md#pausing-a-service), even deletion.", "Remove it."},
	{NoUsablePort, Degrading, "No port can have a listener. An existing balancer is kept.", "Add a TCP port with a nodePort."},
	{TooManyPorts, Degrading, "The type has no room for some ports.", "Set a larger `robotlb/balancer-type`."},
	{PortTaken, Degrading, "Another Service holds or reserves this port of the shared balancer.", "Use another port or balancer."},
	{PortNotGranted, Degrading, "The balancer's owner has not [granted](guests.md) a port.", "Have the labels added."},
	{NoTargets, Degrading, "No node qualifies, or no Pod is ready. Existing targets stay.", "Fix what ruled the nodes out, or check the Pods."},
	{TargetRefused, Degrading, "Hetzner refuses some nodes. robotlb keeps retrying.", "Follow Hetzner's reason. Check the vSwitch subnet and the server's account."},
	{ImmutableSetting, Degrading, "A balancer's location and addresses cannot change.", "Revert, or re-create the Service for a new address."},
	{ChangeHeldBack, Degrading, "A change would interrupt traffic, expose the Service or change its address.", "Fix the cause, or allow it with the annotation in the message."},
	{SourceRangesNotEnforced, Degrading, "Sources outside the Service's ranges can connect. No new port opens.", "Filter in the application, and set `robotlb/ignore-source-ranges`."},
	{PrivacyNotEnforced, Degrading, "The Service [seems meant to be private](annotations.md#other-words-for-private), but is public already.", "Set `robotlb/lb-public-interface` to `false` or `true`."},
	{CertificateFailed, Degrading, "Hetzner could not issue or renew a certificate.", "Fix the cause, then change `robotlb/reconcile-at`."},
	{AddressBlocked, Degrading, "Hetzner has blocked the public address.", "Contact its support."},
	{NoLongerServed, Degrading, "The operator's class settings now exclude this Service. Its balancer stays until the Service is deleted.", "Restore them."},
	{RateLimited, Degrading, "The project's request budget is used up, so changes wait.", "If it lasts, find what uses it."},
	{Throttled, Degrading, "The budget is low and this Service uses much, so its changes wait.", "Fix what keeps changing."},

	{NoHealthyTargets, Advisory, "A port has no healthy target, so clients get no answer. `robotlb/TargetsHealthy` is False.", "Check the Pods and firewalls."},
	{PortSkipped, Advisory, "A port is not TCP, or has no nodePort.", "Move it, or give it one."},
	{TooManyTargets, Advisory, "The type has no room for some nodes.", "Set a larger `robotlb/balancer-type`, or narrow `robotlb/node-selector`."},
	{NodeWithoutAddress, Advisory, "Some nodes have no address that the balancer can use.", "Give them one, or add IPv4 to `ipFamilies`."},
	{UnknownAnnotation, Advisory, "A `robotlb/` key or its port is unknown.", "Correct it."},
	{IneffectiveAnnotation, Advisory, "An annotation needs another setting.", "Add that, or remove it."},
	{ForeignAnnotation, Advisory, "robotlb does not read another controller's annotation.", "Replace or remove it."},
	{UnsupportedField, Advisory, "The balancer cannot do what a field asks.", "Remove the field."},
	{ProtocolMismatch, Advisory, "The Pods are sent plain HTTP, but expect another protocol.", "Use `robotlb/lb-protocol: tcp`, or correct the port."},
	{CheckPortAmbiguous, Advisory, "`robotlb/lb-check-port` means the nodes' port, not the Service's.", "For the Service's, give its name."},
	{RedirectUnverified, Advisory, "Hetzner documents redirects only to port 443.", "Check where it leads."},
	{HealthCheckFallback, Advisory, "The preferred check has not passed [its test](rollouts.md#how-a-health-check-changes), so rollouts lose more requests.", "Open its port, then change `robotlb/reconcile-at`."},
	{NameTaken, Advisory, "The name is taken, so the balancer has another.", "Nothing. `ROBOTLB_CLUSTER_NAME` keeps clusters apart."},
	{OtherController, Advisory, "[Another controller serves the Service](services.md#which-services-robotlb-manages).", "Nothing, or set `robotlb/ignore`."},
	{SharedSettingIgnored, Advisory, "A setting is [common to the shared balancer](sharing.md#balancer-wide-settings).", "Remove or move it."},
	{DuplicateBalancer, Advisory, "Several balancers are this Service's. All are deleted with it.", "Follow the message, which names the unused one."},
	{OrphanListenerClosed, Advisory, "robotlb [closed a listener](safety.md#no-listener-leads-to-another-service) that exposed a Service by mistake.", "To reopen it, make its own Service Ready."},
	{AddressChanged, Advisory, "The Service has a new address: its balancer is gone, or it has moved.", "Update DNS."},
	{ProtectionKept, Advisory, "robotlb never turns delete protection off.", "Do that by hand."},
	{StatusOverwritten, Advisory, "Another controller overwrites the Service's address.", "Re-create it with `loadBalancerClass: robotlb`."},
	{CertificateExpiring, Advisory, "A certificate has under 14 days left.", "Replace it, or check its DNS zone."},
	{TypeDeprecated, Advisory, "Hetzner has deprecated the type.", "Change `robotlb/balancer-type`."},
	{ActionStuck, Advisory, "A Hetzner action ran for over a minute.", "If it lasts, contact Hetzner."},
}

var classes = func() map[Reason]Class {
	byReason := make(map[Reason]Class, len(Reference))
	for _, entry := range Reference {
		byReason[entry.Reason] = entry.Class
	}
	return byReason
}()

// Event returns the reason of the event that reports a failure. Tenants and their administrators
// must be able to tell a refusal by the policy from a fault.
func (r Reason) Event() Reason {
	if r == PolicyDenied {
		return r
	}
	return SyncLoadBalancerFailed
}

// Class returns the reason's class.
func (r Reason) Class() Class { return classes[r] }

// Degrades reports whether the reason means that the balancer is not up to date with its Service.
func (r Reason) Degrades() bool {
	return r.Class() == Degrading || r.Class() == Failure || r == CertificatePending
}
