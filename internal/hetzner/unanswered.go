package hetzner

// MayStillHappen reports whether a write that failed with this error may take
// effect later: no answer came, or only one from a gateway that gave up waiting.
func (e *Error) MayStillHappen() bool {
	return e.Kind == Unavailable && (e.Code == "" || e.Code == "timeout" || e.Code == "bad_gateway")
}
