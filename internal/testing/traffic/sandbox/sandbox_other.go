//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
)

// Supported returns an error on a system without namespaces.
func Supported() error {
	return errors.New("this test needs Linux, for network namespaces and kube-proxy; run it in a virtual machine")
}

// Run needs Linux.
func Run(*exec.Cmd) error { return Supported() }

// Enter needs Linux.
func Enter(string) error { return Supported() }

func unshareNetwork() error { return Supported() }
