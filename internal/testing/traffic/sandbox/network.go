package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// The main goroutine keeps the main thread, so that the thread never moves to another network
// namespace and "netns 1" always names the sandbox's own.
func init() { runtime.LockOSThread() }

// Network is a network namespace. The zero value is the sandbox's own.
type Network struct {
	calls chan func()
}

// NewNetwork makes an empty network namespace, which lasts as long as the process.
func NewNetwork() (Network, error) {
	n := Network{calls: make(chan func())}
	go func() {
		// A namespace belongs to a thread, so this one is never unlocked.
		runtime.LockOSThread()
		for call := range n.calls {
			call()
		}
	}()
	if err := n.do(unshareNetwork); err != nil {
		return Network{}, fmt.Errorf("make a network namespace: %w", err)
	}
	return n, nil
}

func (n Network) do(call func() error) error {
	if n.calls == nil {
		return call()
	}
	done := make(chan error)
	n.calls <- func() { done <- call() }
	return <-done
}

// Listen opens a TCP socket in the namespace.
func (n Network) Listen(address string) (listener net.Listener, err error) {
	err = n.do(func() error {
		listener, err = net.Listen("tcp4", address)
		return err
	})
	return listener, err
}

// Start starts a program in the namespace.
func (n Network) Start(cmd *exec.Cmd) error { return n.do(cmd.Start) }

// IP runs commands of ip(8).
func (n Network) IP(commands ...string) error { return n.script(commands, "ip", "-batch", "-") }

// NFT runs commands of nft(8), as one transaction.
func (n Network) NFT(commands ...string) error { return n.script(commands, "nft", "-f", "-") }

func (n Network) script(lines []string, program string, args ...string) error {
	var output strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(strings.Join(lines, "\n")+"\n"), &output, &output
	err := n.Start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		return fmt.Errorf("%s %q: %w\n%s", program, lines, err, &output)
	}
	return nil
}

// Sysctl sets a value below /proc/sys/net, where each namespace has its own.
func (n Network) Sysctl(name, value string) error {
	return n.do(func() error { return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0) })
}
