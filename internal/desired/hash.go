package desired

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"robotlb/internal/annotation"
	"robotlb/internal/balancer"
	"robotlb/internal/memo"
	"robotlb/internal/notice"
)

// seal completes a state with its view of the group, and its hash.
func (s *State) seal(all []*balancer.Balancer) {
	if s.membership != nil && s.Role == Serve {
		s.view = new(s.membership.view(*s, all))
	}
	switch {
	case s.membership == nil:
		s.Hash = hash(s.service, *s, hashNodes(s.Spec))
	case s.mode.OwnersTargets:
		// A change of the nodes calls for no step there.
		s.Hash = hash(s.service, *s, memo.Hash{})
	default:
		s.Hash, s.NodesHash = hash(s.service, *s, memo.Hash{}), hashNodes(s.Spec)
	}
}

// hash covers everything that a reconcile acts on, and nothing that robotlb or another controller
// writes: not the status, the resourceVersion, the finalizers or annotations that have no effect.
// Whether a change in a node's availability calls for a step depends on the balancer, so the syncer adds that.
func hash(service *corev1.Service, state State, nodes memo.Hash) memo.Hash {
	input := struct {
		Role Role
		UID  string
		Mode mode
		// HCCMRuns follows from the finalizers, which are otherwise left out.
		HCCMRuns    bool
		Service     corev1.ServiceSpec
		Annotations [][2]string
		Spec        Spec
		Release     Departure
		// Degrading is the warning that the Ready condition would report.
		Degrading notice.Notice
		Pause     string     `json:",omitempty"`
		Group     *groupView `json:",omitempty"`
		Other     *memo.Hash `json:",omitempty"`
	}{Role: state.Role, UID: string(service.UID), Mode: state.mode, HCCMRuns: errors.Is(state.Err, ErrHCCMRuns), Service: service.Spec, Spec: state.Spec, Release: state.Release, Group: state.view}
	input.Degrading, _ = notice.FirstDegrading(state.Warnings)
	if state.Pause != nil {
		input.Pause = state.Pause.Error()
	}
	if state.Other != nil {
		input.Other = &state.Other.Hash
	}
	keys := append(annotation.Keys(service.Annotations), annotation.NearMissKeys(service.Annotations)...)
	if state.AsHCCM() {
		keys = append(keys, annotation.HCCMKeys(service.Annotations)...)
	}
	for _, key := range keys {
		input.Annotations = append(input.Annotations, [2]string{key, service.Annotations[key]})
	}

	sum := sha256.New()
	if err := json.NewEncoder(sum).Encode(input); err != nil {
		panic("plain data did not encode: " + err.Error())
	}
	sum.Write(nodes[:])
	return memo.Hash(sum.Sum(nil))
}

// hashNodes does without JSON for speed: there may be thousands, in every reconcile of every Service.
func hashNodes(spec Spec) memo.Hash {
	sum := sha256.New()
	var line []byte
	for _, node := range slices.Concat(spec.Nodes, spec.OtherNodes) {
		line = append(append(line[:0], node.Name...), 0)
		line = appendTargets(appendTargets(line, node.Internal), node.External)
		for _, ip := range node.Addresses {
			line = append(ip.AppendTo(line), 0)
		}
		sum.Write(line)
	}
	return memo.Hash(sum.Sum(nil))
}

func appendTargets(line []byte, targets []balancer.Target) []byte {
	line = binary.AppendVarint(line, int64(len(targets)))
	for _, target := range targets {
		ip := target.IP.As16()
		line = binary.AppendVarint(append(line, ip[:]...), target.Server)
	}
	return line
}
