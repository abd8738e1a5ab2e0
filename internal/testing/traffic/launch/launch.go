// Package launch hands a job to a copy of this program that runs in a sandbox.
package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/traffic/sandbox"
)

// jobVariable holds the job, in the copy.
const jobVariable = "TRAFFIC_TEST_JOB"

// Tools is a directory of links to programs, which comes first on the PATH of a job.
type Tools string

// Install fetches programs with hack/tools.sh. That needs the machine's network, which a sandbox cannot reach.
func Install(programs ...string) (Tools, error) {
	dir, err := os.MkdirTemp("", "tools-")
	if err != nil {
		return "", err
	}
	for _, name := range programs {
		path, err := controlplane.Tool(name)
		if err != nil {
			return "", err
		}
		if err := os.Symlink(path, filepath.Join(dir, name)); err != nil {
			return "", err
		}
	}
	return Tools(dir), nil
}

// Run returns when the job's sandbox has ended.
func (t Tools) Run(ctx context.Context, job any, stdout, stderr io.Writer) error {
	self, selfErr := os.Executable()
	encoded, encodeErr := json.Marshal(job)
	dir, dirErr := os.MkdirTemp("", "sandbox-")
	if err := errors.Join(selfErr, encodeErr, dirErr); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded), "TMPDIR="+dir,
		"PATH="+string(t)+string(os.PathListSeparator)+os.Getenv("PATH"), "KUBEBUILDER_ASSETS="+string(t),
		// envtest leaves a file for each port in the user's cache.
		"XDG_CACHE_HOME="+os.TempDir())
	return sandbox.Run(cmd)
}

// Work is the first call of main. In the copy it does the job and exits, and otherwise it returns.
// A job need clean nothing up, because all of it ends with the sandbox. Its background work ends it with abort.
func Work[Job any](do func(ctx context.Context, job Job, abort context.CancelCauseFunc) error) {
	encoded, inside := os.LookupEnv(jobVariable)
	if !inside {
		return
	}
	ctrllog.SetLogger(logr.Discard())
	// There is no signal handler, because the sandbox is ended by killing this process.
	ctx, abort := context.WithCancelCause(context.Background())
	var job Job
	err := errors.Join(json.Unmarshal([]byte(encoded), &job), sandbox.Enter(os.TempDir()))
	if err == nil {
		err = do(ctx, job, abort)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Timeline returns the directory for a job's logs, which is temporary unless one is wanted, and a log in it.
func Timeline(wanted string) (dir string, log *slog.Logger, err error) {
	dir = cmp.Or(wanted, os.TempDir())
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", nil, err
	}
	file, err := os.Create(filepath.Join(dir, "timeline.log"))
	if err != nil {
		return "", nil, err
	}
	return dir, slog.New(slog.NewTextHandler(file, nil)), nil
}
