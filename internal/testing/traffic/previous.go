package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"robotlb/internal/testing/controlplane"
)

// previousCommit is the version from which the cases upgrade. In it, no Service is graceful by default.
const previousCommit = "ab703e2"

// previousProgram returns a script that starts that version without the command "run", which it does not know.
func previousProgram(ctx context.Context) (string, error) {
	binary, err := buildPrevious(ctx)
	if err != nil {
		return "", err
	}
	return binary + ".sh", os.WriteFile(binary+".sh", []byte("#!/bin/sh\nexec \"${0%.sh}\"\n"), 0o755)
}

// buildPrevious builds from the repository's history, and keeps the binary in bin for the next run.
func buildPrevious(ctx context.Context) (string, error) {
	root, err := controlplane.Root()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(root, "bin", "robotlb-"+previousCommit)
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	source, err := os.MkdirTemp("", "previous-")
	if err != nil {
		return "", err
	}
	archive := filepath.Join(source, "source.tar")
	if err := runIn(ctx, root, "git", "archive", "--output", archive, previousCommit); err != nil {
		return "", fmt.Errorf("the upgrade cases need commit %s, which a shallow clone lacks: "+
			"run git fetch --unshallow, or name other cases with -case\n%w", previousCommit, err)
	}
	fmt.Fprintln(os.Stderr, "Building", binary)
	if err := runIn(ctx, source, "tar", "-xf", archive); err != nil {
		return "", err
	}
	return binary, runIn(ctx, source, "go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binary, "./cmd/robotlb")
}

func runIn(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
