package hetznersim

import (
	"net/http"
	"strconv"
	"strings"
)

// Op names an operation of the API.
type Op string

// The operations.
const (
	OpListBalancers          Op = "list_load_balancers"
	OpGetBalancer            Op = "get_load_balancer"
	OpGetMetrics             Op = "get_load_balancer_metrics"
	OpCreateBalancer         Op = "create_load_balancer"
	OpUpdateBalancer         Op = "update_load_balancer"
	OpDeleteBalancer         Op = "delete_load_balancer"
	OpAddTarget              Op = "add_target"
	OpRemoveTarget           Op = "remove_target"
	OpAddService             Op = "add_service"
	OpUpdateService          Op = "update_service"
	OpDeleteService          Op = "delete_service"
	OpAttachToNetwork        Op = "attach_to_network"
	OpDetachFromNetwork      Op = "detach_from_network"
	OpChangeAlgorithm        Op = "change_algorithm"
	OpChangeType             Op = "change_type"
	OpChangeProtection       Op = "change_protection"
	OpChangeDNSPtr           Op = "change_dns_ptr"
	OpEnablePublicInterface  Op = "enable_public_interface"
	OpDisablePublicInterface Op = "disable_public_interface"
	OpListActions            Op = "list_actions"
	OpGetAction              Op = "get_action"
	OpListNetworks           Op = "list_networks"
	OpGetNetwork             Op = "get_network"
	OpCreateNetwork          Op = "create_network"
	OpDeleteNetwork          Op = "delete_network"
	OpListTypes              Op = "list_load_balancer_types"
	OpGetType                Op = "get_load_balancer_type"
	OpListLocations          Op = "list_locations"
	OpGetLocation            Op = "get_location"
	OpListServers            Op = "list_servers"
	OpGetServer              Op = "get_server"
	OpListPrimaryIPs         Op = "list_primary_ips"
	OpGetPrimaryIP           Op = "get_primary_ip"
	OpListCertificates       Op = "list_certificates"
	OpGetCertificate         Op = "get_certificate"
	OpCreateCertificate      Op = "create_certificate"
	OpUpdateCertificate      Op = "update_certificate"
	OpDeleteCertificate      Op = "delete_certificate"
	OpRetryCertificate       Op = "retry_certificate"
	// OpUnknown is a request for which there is no endpoint.
	OpUnknown Op = "unknown"
	// OpConsole is the cause of a [Change] made through the Go API.
	OpConsole Op = "console"
)

type handler func(*Sim, *call) answer

type route struct {
	op     Op
	handle handler
}

const balancerActions = "/v1/load_balancers/{id}/actions"

// routes is keyed by path, then by method.
var routes = map[string]map[string]route{
	"/v1/load_balancers": {
		http.MethodGet:  {OpListBalancers, (*Sim).listBalancers},
		http.MethodPost: {OpCreateBalancer, withBody((*Sim).createBalancer)},
	},
	"/v1/load_balancers/{id}": {
		http.MethodGet:    {OpGetBalancer, (*Sim).getBalancer},
		http.MethodPut:    {OpUpdateBalancer, withBody((*Sim).updateBalancer)},
		http.MethodDelete: {OpDeleteBalancer, (*Sim).deleteBalancer},
	},
	"/v1/load_balancers/{id}/metrics": onGet(OpGetMetrics, (*Sim).getMetrics),

	balancerActions + "/add_target":               onPost(OpAddTarget, balancerAction((*Sim).addTarget)),
	balancerActions + "/remove_target":            onPost(OpRemoveTarget, balancerAction((*Sim).removeTarget)),
	balancerActions + "/add_service":              onPost(OpAddService, balancerAction((*Sim).addService)),
	balancerActions + "/update_service":           onPost(OpUpdateService, balancerAction((*Sim).updateService)),
	balancerActions + "/delete_service":           onPost(OpDeleteService, balancerAction((*Sim).deleteService)),
	balancerActions + "/attach_to_network":        onPost(OpAttachToNetwork, balancerAction((*Sim).attach)),
	balancerActions + "/detach_from_network":      onPost(OpDetachFromNetwork, balancerAction((*Sim).detach)),
	balancerActions + "/change_algorithm":         onPost(OpChangeAlgorithm, balancerAction((*Sim).changeAlgorithm)),
	balancerActions + "/change_type":              onPost(OpChangeType, balancerAction((*Sim).changeType)),
	balancerActions + "/change_protection":        onPost(OpChangeProtection, balancerAction((*Sim).changeProtection)),
	balancerActions + "/change_dns_ptr":           onPost(OpChangeDNSPtr, balancerAction((*Sim).changeDNSPtr)),
	balancerActions + "/enable_public_interface":  onPost(OpEnablePublicInterface, balancerAction((*Sim).enablePublic)),
	balancerActions + "/disable_public_interface": onPost(OpDisablePublicInterface, balancerAction((*Sim).disablePublic)),

	"/v1/actions":                     onGet(OpListActions, (*Sim).pollActions),
	"/v1/actions/{id}":                onGet(OpGetAction, (*Sim).getAction),
	"/v1/load_balancers/actions":      onGet(OpListActions, (*Sim).listBalancerActions),
	"/v1/load_balancers/actions/{id}": onGet(OpGetAction, (*Sim).getBalancerAction),
	balancerActions:                   onGet(OpListActions, (*Sim).listBalancerActions),
	balancerActions + "/{id}":         onGet(OpGetAction, (*Sim).getBalancerAction),

	"/v1/certificates": {
		http.MethodGet:  {OpListCertificates, (*Sim).listCertificates},
		http.MethodPost: {OpCreateCertificate, withBody((*Sim).createCertificate)},
	},
	"/v1/certificates/{id}": {
		http.MethodGet:    {OpGetCertificate, (*Sim).getCertificate},
		http.MethodPut:    {OpUpdateCertificate, withBody((*Sim).updateCertificate)},
		http.MethodDelete: {OpDeleteCertificate, (*Sim).deleteCertificate},
	},
	"/v1/certificates/{id}/actions/retry": onPost(OpRetryCertificate, (*Sim).retryCertificate),

	"/v1/networks": {
		http.MethodGet:  {OpListNetworks, (*Sim).listNetworks},
		http.MethodPost: {OpCreateNetwork, withBody((*Sim).createNetwork)},
	},
	"/v1/networks/{id}": {
		http.MethodGet:    {OpGetNetwork, (*Sim).getNetwork},
		http.MethodDelete: {OpDeleteNetwork, (*Sim).deleteNetwork},
	},

	"/v1/load_balancer_types":      onGet(OpListTypes, (*Sim).listTypes),
	"/v1/load_balancer_types/{id}": onGet(OpGetType, (*Sim).getType),
	"/v1/locations":                onGet(OpListLocations, (*Sim).listLocations),
	"/v1/locations/{id}":           onGet(OpGetLocation, (*Sim).getLocation),
	"/v1/servers":                  onGet(OpListServers, (*Sim).listServers),
	"/v1/servers/{id}":             onGet(OpGetServer, (*Sim).getServer),
	"/v1/primary_ips":              onGet(OpListPrimaryIPs, (*Sim).listPrimaryIPs),
	"/v1/primary_ips/{id}":         onGet(OpGetPrimaryIP, (*Sim).getPrimaryIP),
	"/v1/datacenters":              onGet(OpUnknown, always(CodeDeprecatedEndpoint, "this endpoint was removed")),
}

func onGet(op Op, h handler) map[string]route  { return map[string]route{http.MethodGet: {op, h}} }
func onPost(op Op, h handler) map[string]route { return map[string]route{http.MethodPost: {op, h}} }

func always(code Code, message string) handler {
	return func(*Sim, *call) answer { return refuse(code, "%s", message).answer() }
}

// resolve finds the call's handler and the IDs in its path.
func (c *call) resolve() {
	segments := strings.Split(c.Path, "/")
	for i, segment := range segments {
		id, err := strconv.ParseInt(segment, 10, 64)
		if err != nil {
			continue
		}
		c.id, segments[i] = id, "{id}"
		if i > 0 && segments[i-1] == "load_balancers" {
			c.BalancerID = id
		}
	}
	methods, pathKnown := routes[strings.Join(segments, "/")]
	found, methodKnown := methods[c.Method]
	switch {
	case !pathKnown:
		found = route{OpUnknown, always(CodeNotFound, "no such endpoint")}
	case !methodKnown:
		found = route{OpUnknown, always(CodeMethodNotAllowed, "method not allowed")}
	}
	c.Op, c.handle = found.op, found.handle
}
