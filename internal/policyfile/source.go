// Package policyfile keeps the policy up to date with its file.
package policyfile

import (
	"fmt"
	"sync/atomic"

	"robotlb/internal/policy"
	"robotlb/internal/yamlfile"
)

// Source holds the last good policy of a file. It is safe for concurrent use. A nil Source stands
// for no file.
type Source struct {
	path    string
	current atomic.Pointer[version]
	failing atomic.Bool
	// logged holds the errors since the last good read.
	logged map[string]bool
}

// version is a policy with the text that it was parsed from.
type version struct {
	text   string
	policy *policy.Policy
}

// New returns a Source that has policy.Unusable until Refresh has loaded the file.
func New(path string) *Source { return &Source{path: path, logged: map[string]bool{}} }

// Load reads the file, and fails if it cannot be used.
func Load(path string) (*Source, error) {
	s := New(path)
	if _, err := s.reload(func(*policy.Policy) error { return nil }); err != nil {
		return nil, s.explain(err)
	}
	return s, nil
}

// Policy returns the last good policy. The pointer changes only when the file's text does.
func (s *Source) Policy() *policy.Policy {
	if s == nil {
		return nil
	}
	if last := s.current.Load(); last != nil {
		return last.policy
	}
	return policy.Unusable
}

// Failing reports whether the latest reload failed, so that the policy in force is not the file's.
func (s *Source) Failing() bool { return s != nil && s.failing.Load() }

func (s *Source) explain(err error) error {
	return fmt.Errorf("ROBOTLB_POLICY_FILE %s: %w", s.path, err)
}

// reload puts the file's policy in force, if its text is new and accept returns nil.
func (s *Source) reload(accept func(*policy.Policy) error) (replaced bool, err error) {
	data, err := yamlfile.ReadFile(s.path, policy.MaxBytes)
	if err != nil {
		return false, fmt.Errorf("%w; it must name a YAML or JSON file that robotlb can read", err)
	}
	if last := s.current.Load(); last != nil && last.text == string(data) {
		return false, nil
	}
	next, err := policy.Parse(data)
	if err != nil {
		return false, err
	}
	if err := accept(next); err != nil {
		return false, err
	}
	s.current.Store(&version{string(data), next})
	return true, nil
}
