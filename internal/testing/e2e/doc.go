// Package e2e tests the operator as its users meet it: the real operator runs in process, between a real
// kube-apiserver and the Hetzner simulator, on a clock that only the test moves.
//
// A test makes a world, edits it, and looks at the outcome:
//
//	w := start(t)
//	web := w.create("web", fixtures.Annotations("lb-algorithm", "round-robin"))
//	w.addNode(3)
//	web.wantTargets(public(1, 2, 3))
//
// Every edit returns once the operator has done all that it does without waiting for a retry or a resync, so no test
// polls or sleeps.
//
// Each world has a cluster to itself, and making one makes the test parallel. A test whose subtests make the worlds
// calls t.Parallel itself.
package e2e
