// Package policyfile keeps the policy up to date with its file.
package policyfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"robotlb/internal/policy"
)

// Source holds the last good policy of a file. It is safe for concurrent use. A nil Source stands
// for no file.
type Source struct {
	path    string
	current atomic.Pointer[version]
	failing atomic.Bool
}

// version is a policy with the text that it was parsed from.
type version struct {
	text   string
	policy *policy.Policy
}

// Load reads the file for the first time.
func Load(path string) (*Source, error) {
	s := &Source{path: path}
	data, err := read(path)
	if err != nil {
		return nil, s.explain(err)
	}
	parsed, err := policy.Parse(data)
	if err != nil {
		return nil, s.explain(err)
	}
	s.current.Store(&version{string(data), parsed})
	return s, nil
}

// Policy returns the last good policy. The pointer changes only when the file's text does.
func (s *Source) Policy() *policy.Policy {
	if s == nil {
		return nil
	}
	return s.current.Load().policy
}

// Failing reports whether the latest reload failed, so that the policy in force is not the file's.
func (s *Source) Failing() bool { return s != nil && s.failing.Load() }

func (s *Source) explain(err error) error {
	return fmt.Errorf("ROBOTLB_POLICY_FILE %s: %w", s.path, err)
}

// read stops one byte past the size limit, which is enough for Parse to refuse the file.
func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, policy.MaxBytes+1))
	if err != nil {
		return nil, unreadable(err)
	}
	return data, nil
}

func unreadable(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%w; it must name a YAML or JSON file that robotlb can read", err)
}
