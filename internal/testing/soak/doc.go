// Package soak tests the whole operator with random histories: edits of
// Services, nodes and endpoints, mixed with every fault that Hetzner, the API
// server and the process itself can have. It holds nothing but tests.
//
// The real reconciler, triggers and Hetzner client run against the simulator in
// one goroutine and on one fake clock, so a seed decides all that happens.
// Reconciles therefore never overlap, but edits and crashes do happen during them.
//
// The invariants are checked at every request and at every change of a balancer.
// In half of the histories health checks take time, and addresses or kube-proxy's ports get firewalled.
// In one of twelve, Services flap on a low budget. In one of four, robotlb replaces
// Hetzner's cloud controller manager (HCCM), and finds Services and balancers as that left them.
//
// All histories have pauses, and one in four has a policy whose limits change. Some end with a hand-over.
//
// The histories in the group_ files have the same faults, and Services that share balancers. They
// have their own edits and a smaller oracle, which judges by what the members' clients would see.
//
// Once the faults stop, the outcome is compared with an oracle that shares no
// code with the operator. A run of 60 histories or more also fails if it compared
// too few balancers, or met too few faults, restarts, changes, obstacles
// or situations that an invariant is about.
//
//	go test ./internal/testing/soak -run TestHistories -histories 1000 -first-seed 0    # fresh ones
//	go test ./internal/testing/soak -run TestHistories/groups -v -seed 17               # one, with its trace
package soak
