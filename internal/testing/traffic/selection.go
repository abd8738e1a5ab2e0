package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"robotlb/internal/testing/traffic/lbmodel"
)

// mode is the value of robotlb/graceful with which a Service starts.
type mode string

const (
	unset mode = "unset"
	on    mode = "true"
	off   mode = "false"
)

// run is one case under one set of conditions: a Service, and a row of the table.
type run struct {
	// Number is the row's place in the table.
	Number             int
	Case               string
	Mode               mode
	TrafficBeforeCheck bool
	// Retries is the value of robotlb/lb-retries, or zero for none.
	Retries    int
	RoundRobin bool
	// ClusterName is robotlb's setting of that name, or empty.
	ClusterName string
}

func (r run) testCase() testCase {
	return cases[slices.IndexFunc(cases, func(c testCase) bool { return c.name == r.Case })]
}

// String is the name of the Service and its workload.
func (r run) String() string { return fmt.Sprintf("%s-%d", r.Case, r.Number) }

func (r run) balancerName() string {
	return strings.TrimPrefix(r.ClusterName+"."+r.String()+"."+namespace, ".")
}

func (r run) behaviour() lbmodel.Behaviour {
	behaviour := r.testCase().model
	behaviour.TrafficBeforeCheck = r.TrafficBeforeCheck
	return behaviour
}

// group keeps the baseline's many Hetzner requests out of the count of the rollouts that should need none.
func (r run) group() groupName {
	if group := r.testCase().group; group != rollouts || r.Mode != off {
		return group
	}
	return changes
}

// selection holds the flags that choose the runs.
type selection struct {
	cases, modes, retries string
	roundRobin            bool
	repeat                int
}

func (s selection) runs() ([]run, error) {
	names, nameErr := choose("case", s.cases, caseNames())
	modes, modeErr := choose("graceful", s.modes, []string{string(off), string(unset), string(on)})
	retries, retriesErr := []string{"0"}, error(nil)
	if s.retries != "" {
		retries, retriesErr = choose("retries", s.retries, []string{"1", "2", "3", "4", "5"})
	}
	if err := errors.Join(nameErr, modeErr, retriesErr); err != nil {
		return nil, err
	}
	var runs []run
	for _, name := range names {
		for _, m := range modes {
			for _, text := range retries {
				count, _ := strconv.Atoi(text)
				runs = s.appendRuns(runs, run{Case: name, Mode: mode(m), Retries: count, RoundRobin: s.roundRobin})
			}
		}
	}
	if len(runs) == 0 {
		return nil, errors.New("nothing to run: -repeat must be at least 1, and most cases run only with -graceful unset")
	}
	return runs, nil
}

func (s selection) appendRuns(runs []run, r run) []run {
	if _, applies := r.testCase().goals[r.Mode]; !applies {
		return runs
	}
	if r.group() == moves {
		r.ClusterName = clusterName
	}
	for _, r.TrafficBeforeCheck = range []bool{false, true} {
		for range s.repeat {
			r.Number = len(runs) + 1
			runs = append(runs, r)
		}
	}
	return runs
}

// choose returns the values that a flag lists, or all if it lists none.
func choose(flag, list string, all []string) ([]string, error) {
	if list == "" {
		return all, nil
	}
	wanted := strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	for _, value := range wanted {
		if !slices.Contains(all, value) {
			return nil, fmt.Errorf("-%s %q is unknown: expected %s", flag, value, strings.Join(all, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(value string) bool { return !slices.Contains(wanted, value) }), nil
}

func caseNames() []string {
	var names []string
	for _, c := range cases {
		names = append(names, c.name)
	}
	return names
}
