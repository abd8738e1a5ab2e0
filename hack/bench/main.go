// Command bench measures the robotlb binary against a real API server and the simulator. It prints the tables of
// docs/performance.md, and fails if a count or a simulated time misses its goal. Real times and memory depend on the
// machine, so a miss there is only marked.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/rig"
)

func main() {
	allCases := slices.Concat(cases, sharedCases, groupCases, simulatedCases)
	sizeName := flag.String("size", "", "run only these sizes, separated by commas: "+strings.Join(names(sizes), ", "))
	caseNames := flag.String("case", "", "run only these cases, separated by commas: "+strings.Join(names(allCases), ", "))
	binary := flag.String("binary", "", "measure this robotlb binary instead of building one")
	flag.Parse()
	rig.Main("bench", func(ctx context.Context) error {
		chosenSizes, sizeErr := choose("size", sizes, *sizeName)
		chosenCases, caseErr := choose("case", allCases, *caseNames)
		if err := errors.Join(sizeErr, caseErr); err != nil {
			return err
		}
		if !slices.ContainsFunc(chosenSizes, func(s size) bool { return len(s.casesAmong(chosenCases)) > 0 }) {
			return fmt.Errorf("-size %s has none of these cases: leave -size out", *sizeName)
		}
		return run(ctx, *binary, chosenSizes, chosenCases)
	})
}

func names[T fmt.Stringer](all []T) []string {
	var names []string
	for _, item := range all {
		names = append(names, item.String())
	}
	return names
}

// choose returns the items that a flag names, or all if it names none.
func choose[T fmt.Stringer](flag string, all []T, list string) ([]T, error) {
	if list == "" {
		return all, nil
	}
	wanted := strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	for _, name := range wanted {
		if !slices.Contains(names(all), name) {
			return nil, fmt.Errorf("-%s %q is unknown: expected %s", flag, name, strings.Join(names(all), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !slices.Contains(wanted, item.String()) }), nil
}

func run(ctx context.Context, binary string, sizes []size, cases []benchCase) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("memory and CPU time are read from /proc, so the benchmark needs Linux")
	}
	if binary == "" {
		binary, err = controlplane.Binary()
	} else {
		binary, err = filepath.Abs(binary)
	}
	if err != nil {
		return err
	}
	var missed []string
	for _, size := range sizes {
		own := size.casesAmong(cases)
		if len(own) == 0 {
			continue
		}
		table, err := runSize(ctx, binary, size, own)
		if err != nil {
			return fmt.Errorf("%s size: %w", size, err)
		}
		table.print(os.Stdout)
		missed = append(missed, table.missedCounts()...)
	}
	fmt.Printf("Measured on %s.\n", machine())
	if len(missed) > 0 {
		return fmt.Errorf("these figures miss their goals:\n  %s", strings.Join(missed, "\n  "))
	}
	return nil
}

func runSize(ctx context.Context, binary string, size size, cases []benchCase) (t table, err error) {
	progress("%s: starting and filling the cluster", size)
	w := &world{size: size, binary: binary}
	defer func() { err = errors.Join(err, w.close()) }()
	if err := w.open(ctx); err != nil {
		return t, err
	}
	t.title, t.simulated = size.title, size.onSimulatedClock
	for _, c := range cases {
		progress("%s: %s", size, c)
		rows, err := c.run(w, ctx)
		if err != nil {
			return t, fmt.Errorf("case %s: %w\n%s", c, err, w.logTail())
		}
		t.rows = append(t.rows, rows...)
	}
	if err := w.stopOperator(); err != nil {
		return t, err
	}
	t.peak = figure{unit: mebibytes, value: w.peak, goal: new(size.memoryGoal)}
	return t, nil
}

var started = time.Now()

// progress goes to standard error, so that standard output is only the tables.
func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0f s  %s\n", time.Since(started).Seconds(), fmt.Sprintf(format, args...))
}
