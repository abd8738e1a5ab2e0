package main

import (
	"os"

	"golang.org/x/term"
	"k8s.io/client-go/rest"
)

// isPodsProgram reports whether the process has a Pod's credentials, and is what the Pod was made
// to run rather than a command that somebody typed in it.
func isPodsProgram() bool {
	if _, err := rest.InClusterConfig(); err != nil {
		return false
	}
	// The program is not process 1 under an init such as tini, or where containers share their processes.
	return os.Getpid() == 1 || !term.IsTerminal(int(os.Stdin.Fd())) && !isProcessOneRobotlb()
}

// isProcessOneRobotlb tells "kubectl exec" into the operator's container, also without a terminal.
func isProcessOneRobotlb() bool {
	first, firstErr := os.Stat("/proc/1/exe")
	self, selfErr := os.Stat("/proc/self/exe")
	return firstErr == nil && selfErr == nil && os.SameFile(first, self)
}
