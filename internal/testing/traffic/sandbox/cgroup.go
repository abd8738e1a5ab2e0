package sandbox

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const cgroupRoot = "/sys/fs/cgroup"

//go:embed janitor.sh
var janitorScript string

// Cgroup is a directory in each of the machine's cgroup hierarchies. It is the one thing that a sandbox with
// containers needs and that no namespace ends.
type Cgroup []string

// NewCgroup makes a cgroup, and starts a process that removes it and the directory scratch when this process ends,
// even by SIGKILL. Calling remove makes it do so at once, and waits for it.
func NewCgroup(ctx context.Context, scratch string) (group Cgroup, remove func() error, err error) {
	parents, err := cgroupParents()
	if err != nil {
		return nil, nil, err
	}
	for _, parent := range parents {
		group = append(group, filepath.Join(parent, filepath.Base(scratch)))
	}
	janitor := exec.Command("bash", append([]string{"-c", janitorScript, "janitor", scratch}, group...)...)
	// In a session of its own, no signal for the test's process group reaches it.
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	alive, err := janitor.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	if err := janitor.Start(); err != nil {
		return nil, nil, err
	}
	// An interrupted sandbox cannot end until the janitor has thawed its containers.
	context.AfterFunc(ctx, func() { alive.Close() })
	remove = func() error {
		alive.Close()
		if err := janitor.Wait(); err != nil {
			return fmt.Errorf("could not remove all of the cgroups %v: %w", group, err)
		}
		return nil
	}
	for _, dir := range group {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return nil, nil, errors.Join(err, remove())
		}
		// These match the sandbox's priority. Each exists in only one hierarchy of one version.
		_ = writeExisting(filepath.Join(dir, "cpu.shares"), "10240")
		_ = writeExisting(filepath.Join(dir, "cpu.weight"), "1000")
	}
	return group, remove, nil
}

func writeExisting(path, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}

// cgroupParents returns this process's own cgroups, so that its limits go on applying. Under version 2 it returns the
// top one, because a cgroup that has processes cannot pass controllers on.
func cgroupParents() (parents []string, err error) {
	if _, err := os.Stat(filepath.Join(cgroupRoot, "cgroup.controllers")); err == nil {
		return []string{cgroupRoot}, nil
	}
	own, err := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy := filepath.Join(cgroupRoot, cmp.Or(strings.TrimPrefix(fields[1], "name="), "unified"))
		// In a container, the mount may start at the process's own cgroup.
		for _, dir := range []string{filepath.Join(hierarchy, fields[2]), hierarchy} {
			if _, err := os.Stat(dir); err == nil {
				parents = append(parents, dir)
				break
			}
		}
	}
	return parents, err
}

// SupportsContainers returns what the machine lacks for running containers in a sandbox.
func SupportsContainers() error {
	if err := Supported(); err != nil {
		return err
	}
	if os.Geteuid() != 0 {
		return errors.New("kubelets need root; run it with sudo, or in a virtual machine")
	}
	if output, err := exec.Command("unshare", "--net", "--mount", "--uts", "--ipc", "--cgroup", "--pid", "--fork", "true").CombinedOutput(); err != nil {
		return fmt.Errorf("it needs unshare from util-linux, and in a container a privileged one: %w: %s", err, bytes.TrimSpace(output))
	}
	if _, err := os.Stat("/dev/kmsg"); err != nil {
		return fmt.Errorf("kubelets read the kernel's log: %w; in a container, use a privileged one", err)
	}
	return checkCgroups()
}

func checkCgroups() error {
	parents, err := cgroupParents()
	if err != nil {
		return err
	}
	var controllers []string
	for _, parent := range parents {
		const mayWrite = 2
		if err := syscall.Access(parent, mayWrite); err != nil {
			return fmt.Errorf("kubelets need writable cgroups: %s: %w; in a container, use a privileged one", parent, err)
		}
		hierarchy, _, _ := strings.Cut(strings.TrimPrefix(parent, cgroupRoot+"/"), "/")
		delegated, _ := os.ReadFile(filepath.Join(parent, "cgroup.subtree_control"))
		controllers = slices.Concat(controllers, strings.Split(hierarchy, ","), strings.Fields(string(delegated)))
	}
	for _, needed := range []string{"cpu", "cpuset", "memory", "pids"} {
		if !slices.Contains(controllers, needed) {
			return fmt.Errorf("kubelets need the cgroup controller %[1]s; under cgroup v2, write +%[1]s to %s/cgroup.subtree_control", needed, cgroupRoot)
		}
	}
	return nil
}
