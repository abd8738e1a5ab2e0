// Package previous gets the version from which the tests upgrade out of the repository's history.
package previous

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"robotlb/internal/testing/controlplane"
)

// Commit is that version. In it, no Service is graceful by default.
const Commit = "ab703e2"

// Available returns an error if the repository lacks the commit.
func Available(ctx context.Context) error {
	if err := runIn(ctx, "", "git", "cat-file", "-e", Commit); err != nil {
		return fmt.Errorf("an upgrade needs commit %s, which a shallow clone lacks: run git fetch --unshallow\n%w", Commit, err)
	}
	return nil
}

// Program returns a script that starts that version without the command "run", which it does not know.
func Program(ctx context.Context) (string, error) {
	binary, err := Binary(ctx)
	if err != nil {
		return "", err
	}
	return binary + ".sh", os.WriteFile(binary+".sh", []byte("#!/bin/sh\nexec \"${0%.sh}\"\n"), 0o755)
}

// Binary builds a static binary, and keeps it in bin for the next run.
func Binary(ctx context.Context) (string, error) {
	root, err := controlplane.Root()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(root, "bin", "robotlb-"+Commit)
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	source, err := Source(ctx)
	if err != nil {
		return "", err
	}
	fmt.Fprintln(os.Stderr, "Building", binary)
	return binary, runIn(ctx, source, "env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binary, "./cmd/robotlb")
}

// Source returns a new temporary directory with the commit's files.
func Source(ctx context.Context) (string, error) {
	root, err := controlplane.Root()
	if err != nil {
		return "", err
	}
	source, err := os.MkdirTemp("", "previous-")
	if err != nil {
		return "", err
	}
	archive := filepath.Join(source, "source.tar")
	if err := Available(ctx); err != nil {
		return "", err
	}
	if err := runIn(ctx, root, "git", "archive", "--output", archive, Commit); err != nil {
		return "", err
	}
	return source, runIn(ctx, source, "tar", "-xf", archive)
}

func runIn(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
