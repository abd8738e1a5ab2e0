// Package sandbox runs a process in Linux namespaces of its own, and gives it further network namespaces.
//
// The process is PID 1 of its namespace. When it ends, for whatever reason, the kernel kills all that it started and
// removes its interfaces, rules and mounts, so there is no clean-up code that could be skipped. Only a [Cgroup] needs some.
package sandbox
