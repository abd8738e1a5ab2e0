// Package upgrade tests that what a release stored is understood by today's code. It loads snapshots of what earlier
// operators left in Hetzner and Kubernetes into the simulator and a real API server, and runs today's operator on them.
//
// Each folder of testdata is a version of the storage format; v1 was recorded from commit 100cf2d, and v2 from
// ab703e2. It has one snapshot for each scenario that existed then:
//
//	settings.env     the operator's settings
//	policy.yaml      its policy, if it had one
//	hetzner.json     the project, as Hetzner's API listed it
//	kubernetes.json  the Services, the Nodes and kube-system, as the API server returned them
//
// A snapshot is never edited or recorded again, since clusters hold such data. If a test fails, fix the operator. To
// add a version, build the robotlb that writes it, and record what that binary makes of scenarios_test.go:
//
//	go test ./internal/testing/upgrade -run TestRecord -record "$PWD/bin/robotlb" -format v3
//
// A new scenario names the first version that has it, and its tests run on that version and all later ones.
//
// The tests spell out labels, annotations and reasons, so that renaming a constant cannot change them too.
package upgrade
