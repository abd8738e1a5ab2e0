package options

import "robotlb/internal/policyfile"

// Policy reads the policy file for a command, and returns nil if there is none.
func (o Options) Policy() (*policyfile.Source, error) {
	if o.PolicyFile == "" {
		return nil, nil
	}
	return policyfile.Load(o.PolicyFile)
}
