package hetznersim

import (
	"fmt"
	"net/http"
)

// Code is an error code of the API.
type Code string

// The codes the simulator answers with, and those worth injecting.
const (
	CodeJSONError                 Code = "json_error"
	CodeUnauthorized              Code = "unauthorized"
	CodeForbidden                 Code = "forbidden"
	CodeMaintenance               Code = "maintenance"
	CodeResourceLimitExceeded     Code = "resource_limit_exceeded"
	CodeNotFound                  Code = "not_found"
	CodeMethodNotAllowed          Code = "method_not_allowed"
	CodeDeprecatedEndpoint        Code = "deprecated_api_endpoint"
	CodeUniquenessError           Code = "uniqueness_error"
	CodeConflict                  Code = "conflict"
	CodeResourceUnavailable       Code = "resource_unavailable"
	CodeResourceInUse             Code = "resource_in_use"
	CodeSourcePortAlreadyUsed     Code = "source_port_already_used"
	CodeInvalidInput              Code = "invalid_input"
	CodeServiceError              Code = "service_error"
	CodeTargetAlreadyDefined      Code = "target_already_defined"
	CodeTargetNotFound            Code = "load_balancer_target_not_found"
	CodeIPNotOwned                Code = "ip_not_owned"
	CodeCloudResourceIPNotAllowed Code = "cloud_resource_ip_not_allowed"
	CodeNotAttachedToNetwork      Code = "load_balancer_not_attached_to_network"
	CodeNoVSwitchSubnet           Code = "network_has_no_vswitch_subnet"
	CodeIPNotInVSwitchSubnet      Code = "ip_not_in_vswitch_subnet"
	CodePublicInterfaceDisabled   Code = "load_balancer_public_interface_disabled"
	CodeTargetsWithoutPrivateIP   Code = "targets_without_use_private_ip"
	CodeAlreadyAttached           Code = "load_balancer_already_attached"
	CodeIPNotAvailable            Code = "ip_not_available"
	CodeNoSubnetAvailable         Code = "no_subnet_available"
	CodeInvalidBalancerType       Code = "invalid_load_balancer_type"
	CodeResolvePrivateTargets     Code = "resolve_cloud_private_targets_error"
	CodeResolvePublicTargets      Code = "resolve_cloud_public_targets_error"
	CodeMissingIPv4               Code = "missing_ipv4"
	CodePrimaryIPVersionMismatch  Code = "primary_ip_version_mismatch"
	CodePrimaryIPAssigned         Code = "primary_ip_assigned"
	CodePrimaryIPBlocked          Code = "primary_ip_blocked"
	CodePrimaryIPLocationMismatch Code = "primary_ip_location_mismatch"
	CodeLocked                    Code = "locked"
	CodeProtected                 Code = "protected"
	CodeRateLimitExceeded         Code = "rate_limit_exceeded"
	CodeServerError               Code = "server_error"
	CodeBadGateway                Code = "bad_gateway"
	CodeUnavailable               Code = "unavailable"
	CodeRobotUnavailable          Code = "robot_unavailable"
	CodeTimeout                   Code = "timeout"
	CodeActionFailed              Code = "action_failed"
	CodeDNSZoneNotFound           Code = "dns_zone_not_found"
)

// statusByCode holds every code whose status is not 422.
var statusByCode = map[Code]int{
	CodeJSONError:                http.StatusBadRequest,
	CodeUnauthorized:             http.StatusUnauthorized,
	CodeForbidden:                http.StatusForbidden,
	CodeMaintenance:              http.StatusForbidden,
	CodeResourceLimitExceeded:    http.StatusForbidden,
	CodeNotFound:                 http.StatusNotFound,
	CodeTargetNotFound:           http.StatusNotFound,
	CodeMethodNotAllowed:         http.StatusMethodNotAllowed,
	CodeUniquenessError:          http.StatusConflict,
	CodeConflict:                 http.StatusConflict,
	CodeDeprecatedEndpoint:       http.StatusGone,
	CodeResourceUnavailable:      http.StatusPreconditionFailed,
	CodeSourcePortAlreadyUsed:    http.StatusPreconditionFailed,
	CodePrimaryIPVersionMismatch: http.StatusPreconditionFailed,
	CodeLocked:                   http.StatusLocked,
	CodeProtected:                http.StatusLocked,
	CodeRateLimitExceeded:        http.StatusTooManyRequests,
	CodeServerError:              http.StatusInternalServerError,
	CodeBadGateway:               http.StatusBadGateway,
	CodeUnavailable:              http.StatusServiceUnavailable,
	CodeRobotUnavailable:         http.StatusServiceUnavailable,
	CodeTimeout:                  http.StatusGatewayTimeout,
}

type apiError struct {
	Code    Code          `json:"code"`
	Message string        `json:"message"`
	Details *errorDetails `json:"details"`

	status int
	// ofAddress marks the refusal of a target's address, which the live API
	// may only find out about while the action runs.
	ofAddress bool
}

type errorDetails struct {
	Fields []namedDetail `json:"fields,omitempty"`
	Limits []namedDetail `json:"limits,omitempty"`
}

type namedDetail struct {
	Name     string   `json:"name"`
	Messages []string `json:"messages,omitempty"`
}

func (e *apiError) Error() string { return fmt.Sprintf("%s (%s)", e.Message, e.Code) }

func refuse(code Code, format string, args ...any) *apiError {
	status, ok := statusByCode[code]
	if !ok {
		status = http.StatusUnprocessableEntity
	}
	return &apiError{Code: code, Message: fmt.Sprintf(format, args...), status: status}
}

func invalid(field, format string, args ...any) *apiError {
	reason := fmt.Sprintf(format, args...)
	err := refuse(CodeInvalidInput, "invalid input in field '%s': %s", field, reason)
	err.Details = &errorDetails{Fields: []namedDetail{{Name: field, Messages: []string{reason}}}}
	return err
}

func notFound(kind string, id int64) *apiError {
	return refuse(CodeNotFound, "%s with ID %d not found", kind, id)
}

func nameTaken() *apiError {
	err := refuse(CodeUniquenessError, "name is already used")
	err.Details = &errorDetails{Fields: []namedDetail{{Name: "name"}}}
	return err
}

func limitExceeded(limit string) *apiError {
	err := refuse(CodeResourceLimitExceeded, "limit of %s reached", limit)
	err.Details = &errorDetails{Limits: []namedDetail{{Name: limit}}}
	return err
}

func inRange(field string, value, lowest, highest int) *apiError {
	if value < lowest || value > highest {
		return invalid(field, "must be between %d and %d", lowest, highest)
	}
	return nil
}
