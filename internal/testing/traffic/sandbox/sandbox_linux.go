package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// nice is the sandbox's priority, so that a busy machine does not show up as failed requests.
const nice = -10

// Supported returns an error on a system without namespaces.
func Supported() error { return nil }

// Run runs a command in new network, PID and mount namespaces. For a user other than root it adds a user namespace.
func Run(cmd *exec.Cmd) error {
	// Pdeathsig and the priority belong to the thread that forks.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Only root may raise a priority, and the test works without.
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, 0, nice)

	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS,
		Pdeathsig:  syscall.SIGKILL,
		Setsid:     true,
	}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := cmd.Start(); err != nil {
		return notPermitted(err)
	}
	return cmd.Wait()
}

// Enter is the first call of a process that Run started. It mounts a file system in memory on dir.
func Enter(dir string) error {
	if os.Getpid() != 1 {
		return errors.New("this process is not in a sandbox, and will not change the machine's own network")
	}
	// Without this, the mounts below would propagate to the machine.
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return notPermitted(err)
	}
	if err := syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, ""); err != nil {
		return notPermitted(err)
	}
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
		return notPermitted(err)
	}
	// Where the kernel shares the CPU by session, the session's priority is the one that counts.
	_ = os.WriteFile("/proc/self/autogroup", fmt.Append(nil, nice), 0)
	return nil
}

func notPermitted(err error) error {
	return fmt.Errorf("set up namespaces: %w\nRun the test as root (in a container, a privileged one), or allow user namespaces: "+
		"the sysctl user.max_user_namespaces must be above 0, and on Ubuntu kernel.apparmor_restrict_unprivileged_userns must be 0", err)
}

func unshareNetwork() error { return syscall.Unshare(syscall.CLONE_NEWNET) }
