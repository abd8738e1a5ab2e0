// Package hetznersim is a stateful simulator of the parts of the Hetzner Cloud
// API that concern Load Balancers. It follows Hetzner's specification and
// published observations of the live API, and shares no code with the operator
// or with hcloud-go, so that it does not share their bugs.
//
// A [Sim] is one project. Serve it as an [net/http.Handler] (the API is under
// /v1), or reach it without a socket through [Sim.Client] and [Endpoint].
//
// Where the live API's behaviour is not known, [Switches] selects between the
// candidates, and [Variants] lists them. [Sim.Inject] adds faults;
// [Sim.Requests] and [Sim.Observe] show what a client did.
//
// The simulator starts no goroutine and draws no random number. Whatever has
// fallen due on its [Clock] happens at the start of the next request or method
// call. All methods are safe for concurrent use, and return copies.
package hetznersim
