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
	{BalancerAdopted, Normal, "An existing balancer was labelled as this Service's. It keeps its address.", ""},
	{BalancerChanged, Normal, "The balancer was changed in place. The message lists the changes.", ""},
	{BalancerDeleted, Normal, "The balancer was deleted.", ""},
	{BalancerRetained, Normal, "The balancer was emptied and kept: for the next Service of this name, or because another tool made it. It is still billed.", ""},

	{BalancerReady, State, "The balancer is up to date.", ""},
	{Progressing, State, "Hetzner is carrying out a change, has not assigned the address or checked a new target or a new health check yet, or may still carry out a request that it did not answer.", "Wait a few seconds; for a health check or an unanswered request, up to 90."},
	{CertificatePending, State, "Hetzner is issuing a managed certificate. Until then the port keeps its old certificate, or stays closed if it is new.", "Wait; this can take minutes."},
	{TargetsHealthy, State, "`robotlb/TargetsHealthy` is True: every port has a healthy target, and no target fails a health check that it should pass.", ""},
	{SomeTargetsUnhealthy, State, "`robotlb/TargetsHealthy` is True: every port has a healthy target, but the nodes in the message fail a health check that they should pass.", "`robotlb status --unhealthy` shows Hetzner's reasons."},
	{HealthUnknown, State, "`robotlb/TargetsHealthy` is Unknown: a port has no healthy target yet, and Hetzner has not finished checking.", "Wait up to a minute."},

	{SyncLoadBalancerFailed, Advisory, "An attempt failed. The message gives the cause, and the `robotlb/Ready` condition has the specific reason.", "Follow the message. robotlb tries again after 5 s, doubling to 300 s, and at once when you edit the Service or change `robotlb/reconcile-at`."},
	{InvalidAnnotation, Failure, "A `robotlb/` annotation has a value that is not allowed. A live balancer [keeps its current value](annotations.md#broken-settings); a new Service gets no balancer.", "Correct or remove the annotation."},
	{ConflictingSettings, Failure, "Two settings contradict each other. A live balancer keeps its current values for both; a new Service gets no balancer.", "Change one of the two that the message names."},
	{SourceRangesUnsupported, Failure, "The Service restricts its sources, which a Hetzner balancer cannot enforce, so it gets no public balancer, nor a private one in a network that the ranges do not cover.", "Make it private with `robotlb/lb-public-interface: \"false\"` and allow the whole network, or accept the exposure with `robotlb/ignore-source-ranges: \"true\"`."},
	{ExposureUnconfirmed, Failure, "The Service [asks for a private balancer](annotations.md#other-words-for-private) in words that robotlb does not read, or [has been private so far](safety.md#nothing-is-exposed-by-surprise), so it gets no public one.", "Set `robotlb/lb-public-interface` to `false` or to `true`."},
	{PolicyDenied, Failure, "The Service asks for something that [its namespace's rule](multi-tenancy.md) does not allow. A new Service gets no balancer; a live balancer keeps what it has, and follows the nodes. The Warning event has this reason too.", "Use a value that the message allows, or ask the administrator."},
	{PolicyUnusable, Failure, "robotlb has had [no usable policy](multi-tenancy.md#without-a-usable-policy) since it started. The targets follow the nodes, every setting stays as it is, nothing is created or opened, and a deletion waits.", "Correct the policy file. robotlb's log names the cause."},
	{BalancerConflict, Failure, "A balancer that is not this Service's has the name or the address that the Service asks for; Hetzner's cloud controller manager serves the Service; or `ROBOTLB_REPLACE_HCCM` was turned off after robotlb took the Service over.", "Follow the message: choose another name with `robotlb/balancer`, take the balancer with `robotlb adopt`, or leave the Service to one controller."},
	{BalancerHandedOver, Failure, "The Service's balancer was [handed over](addresses.md#the-previous-owner) to another Service, and it gets no new one.", "Delete the Service, take the balancer back with `robotlb adopt`, or set `robotlb/allow-address-change`."},
	{BalancersMissing, Failure, "The balancers of several Services are missing from the token's project, and it has none of this cluster's. The token may be another project's, so no balancer is created and the Services keep their addresses.", "Give robotlb the right project's token. If the balancers are really gone, set `robotlb/allow-address-change: \"true\"` on one Service that reports this. One that was set earlier does not count."},
	{SharingRefused, Failure, "The Service would be exposed on [the shared balancer](sharing.md#balancer-wide-settings), or could not be reached through it: it asks for a private balancer or another network, or has no IPv4 nodePorts. It gets no new listener, and with `robotlb/lb-public-interface: \"false\"` its public ones close. Or the balancer in `robotlb/guest-of` does not exist, or [cannot take guests](guests.md#limits).", "Give it the settings in the message, or another balancer."},
	{NetworkNotFound, Failure, "The project has no such network.", "Correct `robotlb/lb-network` or `ROBOTLB_DEFAULT_NETWORK`, or create the network."},
	{NetworkUnusable, Failure, "The balancer cannot join the network: it is in another zone, has no cloud subnet, or the private address or subnet asked for is not available.", "Correct the location, the subnet or the address that the message names."},
	{UnknownType, Failure, "Hetzner offers no such balancer type.", "Use one of the types in the message, or `auto`."},
	{UnknownLocation, Failure, "Hetzner has no such location or network zone.", "Use one of those in the message."},
	{CertificateNotFound, Failure, "The project has no such certificate.", "Upload it, or correct `robotlb/lb-certificates`."},
	{PrimaryIPUnavailable, Failure, "The requested Primary IP does not exist, is not available to Services, is in use, or would be deleted with the balancer.", "Follow the message; `ROBOTLB_PRIMARY_IP_SELECTOR` says which Primary IPs Services may pick."},
	{TokenRefused, Failure, "Hetzner does not know the token, or the token may not write.", "Give robotlb a Read & Write token of the right project."},
	{QuotaExceeded, Failure, "The Hetzner account's quota of balancers (20 by default) or of certificates is reached, or a limit of the balancer's type.", "For a quota, delete what is unused (`robotlb status` lists such balancers) or ask Hetzner to raise it. For a limit of the type, choose a larger type."},
	{HetznerRefused, Failure, "Hetzner refused a change. The other changes were still made.", "Follow Hetzner's reason in the message."},
	{HetznerUnavailable, Failure, "Hetzner did not answer, answered with a server error, or kept the balancer locked.", "Usually nothing: after an outage of the API, robotlb tries again within about 10 s. If it lasts, check Hetzner's status page and the Pod's connectivity."},
	{ActionFailed, Failure, "Hetzner accepted a change and then failed to carry it out.", "Usually nothing. If it repeats, look at the balancer's activity in the Hetzner Console."},
	{KubernetesError, Failure, "The Kubernetes API refused a read or a write.", "Check robotlb's RBAC permissions and any admission webhook that covers Services."},
	{UnexpectedError, Failure, "An error occurred that has no reason of its own.", "See robotlb's log."},

	{Paused, Degrading, "`robotlb/paused` [stops all writes](safety.md#pausing-a-service) to the balancer. Its targets do not follow the nodes, and deleting the Service waits.", "Remove the annotation when the incident is over."},
	{NoUsablePort, Degrading, "No port is TCP with a nodePort and a protocol other than `none`. No balancer is created; an existing one keeps its address but loses its listeners, and the status is cleared.", "Add a TCP port, or let Kubernetes allocate nodePorts."},
	{TooManyPorts, Degrading, "The balancer's type holds fewer listeners than the Service has ports. Those that fit are served.", "Set `robotlb/balancer-type` to a larger type or to `auto`. Past the largest type, move ports to a second Service, or set `robotlb/lb-protocol.<port>: none`."},
	{PortTaken, Degrading, "Another Service holds a port on the shared balancer, or the port is reserved for one that is gone. The other ports are served, and the Service gets this one when it is free.", "Use another port, or another balancer."},
	{PortNotGranted, Degrading, "The balancer in `robotlb/guest-of` has not [granted](guests.md) a port to the Service. The other ports are served.", "Have its owner add the labels in the message."},
	{NoTargets, Degrading, "No node qualifies as a target. The balancer keeps the targets that it has.", "Follow the message: it says what ruled the nodes out."},
	{TargetRefused, Degrading, "Hetzner refuses some nodes as targets. The others are used, and robotlb keeps retrying.", "Follow the message. Usually the node is outside the vSwitch subnet, or its server belongs to another account."},
	{ImmutableSetting, Degrading, "The Service asks for a location, zone or address that the balancer does not have. Hetzner cannot change these, and robotlb never re-creates a balancer.", "Change the setting back, or delete and re-create the Service if a new address is acceptable."},
	{ChangeHeldBack, Degrading, "A change would interrupt traffic, expose the Service or change an address, so it was not made.", "Follow the message. `robotlb/allow-interruption: \"true\"` permits a short interruption, and `robotlb/allow-address-change: \"true\"` a move to or from a shared balancer."},
	{SourceRangesNotEnforced, Degrading, "The Service restricts its sources, but its balancer accepts connections from the internet, or from its whole network. Its open ports stay open, and no new one opens.", "Filter in the application, and acknowledge it with `robotlb/ignore-source-ranges: \"true\"`."},
	{PrivacyNotEnforced, Degrading, "The Service [asks for a private balancer](annotations.md#other-words-for-private) in words that robotlb does not read, and its balancer is public already. Its open ports stay open, and no new one opens. For a balancer that was public before its namespace's default became private, this is only a warning.", "Set `robotlb/lb-public-interface` to `false` or to `true`."},
	{CertificateFailed, Degrading, "Hetzner could not issue or renew a managed certificate.", "Fix the cause in the message, usually the DNS zone, then change `robotlb/reconcile-at`."},
	{AddressBlocked, Degrading, "Hetzner has blocked the balancer's public address.", "Contact Hetzner's support."},
	{NoLongerServed, Degrading, "The operator's class settings changed and now leave this Service out. Its balancer is left as it is, and is still deleted with the Service.", "Restore `ROBOTLB_LOAD_BALANCER_CLASS` and `ROBOTLB_REQUIRE_CLASS`, or re-create the Service with the class."},
	{RateLimited, Degrading, "The project's request budget is used up, so changes wait until it refills, the most urgent first. The condition turns False only while a change is waiting.", "Nothing, if it is brief. Otherwise find what uses the project's 3600 requests an hour."},
	{Throttled, Degrading, "Less than half of the request budget is left, and this Service is among those that have used the most requests recently, so its changes are merged and applied with a delay. The condition turns False only while a change is waiting.", "Fix the cause in the message. `robotlb_service_requests_total` shows which Services use the requests."},

	{NoHealthyTargets, Advisory, "A port has no healthy target, so its clients get no answer. `robotlb/TargetsHealthy` is False with this reason.", "Check the Pods, and that no firewall blocks the port and the source address in the message."},
	{PortSkipped, Advisory, "A port is not TCP or has no nodePort. The other ports are served.", "Move the port to another Service, or give it a nodePort."},
	{TooManyTargets, Advisory, "More nodes qualify than the balancer's type has room for. A stable subset of them is used.", "Narrow `robotlb/node-selector`, or set `robotlb/balancer-type` to `auto` or a larger type if there is one."},
	{NodeWithoutAddress, Advisory, "Some nodes lack the kind of address that the balancer needs or, where robotlb replaces HCCM, a provider ID. The others are served.", "Give them an InternalIP (for private targets), or an ExternalIP or public InternalIP (for public ones)."},
	{UnknownAnnotation, Advisory, "A `robotlb/` key, or its port suffix, is unknown.", "Use the key that the message suggests, or remove it."},
	{IneffectiveAnnotation, Advisory, "An annotation has no effect without another one.", "Add the one that the message names, or remove this one."},
	{ForeignAnnotation, Advisory, "The Service has an annotation of Hetzner's own controller that robotlb does not read.", "Replace it by the one that the message names, or [have robotlb replace that controller](from-hccm.md)."},
	{UnsupportedField, Advisory, "A field of the Service asks for something that the balancer cannot do.", "Remove the field, or use the alternative in the message."},
	{CheckPortAmbiguous, Advisory, "`robotlb/lb-check-port` is a number that is also a port of the Service. That port of the nodes is checked, not the nodePort.", "If you mean the Service's port, give its name."},
	{RedirectUnverified, Advisory, "Port 80 is to be redirected to an HTTPS port other than 443, which Hetzner does not document.", "Check where the redirect leads, or serve HTTPS on port 443."},
	{HealthCheckFallback, Advisory, "The health check that robotlb prefers failed [its test](rollouts.md#how-a-health-check-changes), or there is no free listener for one, so the nodePort is checked instead. The Service is served, but a rollout or a dead node loses more requests.", "Follow the message: usually, open the port that it names, then change `robotlb/reconcile-at`."},
	{NameTaken, Advisory, "Another Service's balancer has the default name, so this one gets a suffix; or it has the name in HCCM's annotation, so this one is not renamed.", "Nothing. `ROBOTLB_CLUSTER_NAME` keeps the names of several clusters apart."},
	{OtherController, Advisory, "The Service has no class, and [another controller serves it](services.md#which-services-robotlb-manages), so robotlb leaves it alone.", "Nothing, or `robotlb/ignore: \"true\"` to end the warning. To give the Service to robotlb, follow the message."},
	{SharedSettingIgnored, Advisory, "A setting of this Service does not apply, because it is [common to all Services on the shared balancer](sharing.md#balancer-wide-settings).", "Remove it, or set it on the Service that the message names."},
	{DuplicateBalancer, Advisory, "Several balancers are labelled as this Service's. The one that was handed over last is used. All are deleted with the Service.", "Follow the message, which names the one that is not used."},
	{OrphanListenerClosed, Advisory, "A listener that robotlb made for one Service forwarded to a nodePort that is now another's, so robotlb [closed it](safety.md#no-listener-leads-to-another-service). Both Services get the event. It also reports a public port on a second balancer of a Service that forbids public access.", "If the port was this Service's and is still wanted, remove `robotlb/paused` or `robotlb/ignore`, or fix what `robotlb/Ready` reports. `robotlb status` lists the balancer if it is unused and still billed."},
	{AddressChanged, Advisory, "The Service has a new address: its balancer is gone or was handed over, or it has moved to or from a shared one.", "Point DNS at the new address. `robotlb/lb-delete-protection` guards against deletion in the Console."},
	{ProtectionKept, Advisory, "Delete protection is on, and robotlb never turns it off.", "Turn it off with the command in the message, if you mean to."},
	{StatusOverwritten, Advisory, "Another controller empties the Service's status, or fills it with its own address. robotlb restores an emptied status at once the first time. If it happens again, or another address is written, robotlb waits for the next resync to avoid an update loop.", "Re-create the Service with `loadBalancerClass: robotlb`, or make the other controller leave it alone."},
	{CertificateExpiring, Advisory, "A certificate that the balancer presents expires within 14 days, or has expired.", "Upload a new one and give it the old one's name, or name it in `robotlb/lb-certificates`. For a managed one, check its DNS zone."},
	{TypeDeprecated, Advisory, "Hetzner has deprecated the balancer's type. The message gives the date from which it is unavailable.", "Set `robotlb/balancer-type` to a current type."},
	{ActionStuck, Advisory, "A Hetzner action was still running after a minute. robotlb read the balancer again and went on.", "Usually nothing. If the balancer stays locked, contact Hetzner's support."},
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
