package controlplane

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// Root returns the top directory of the repository that holds the working directory.
func Root() (string, error) {
	goMod, err := output("", "go", "env", "GOMOD")
	if err != nil {
		return "", err
	}
	if goMod == "" || goMod == os.DevNull {
		return "", errors.New("the working directory is outside the robotlb repository; run this from a clone")
	}
	return filepath.Dir(goMod), nil
}

// Tool returns the path of a program that hack/tools.sh pins, such as kubectl or helm, installing it if need be.
func Tool(name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	return output(root, "bash", "hack/tools.sh", name)
}

var binary struct {
	sync.Mutex
	dir string
}

// Binary builds cmd/robotlb on the first call and returns its path. The binary has the race detector if this
// process has it. Call RemoveBinary before the process ends.
func Binary() (string, error) {
	binary.Lock()
	defer binary.Unlock()
	if binary.dir == "" {
		dir, err := os.MkdirTemp("", "robotlb-binary-")
		if err != nil {
			return "", err
		}
		if err := build(dir); err != nil {
			return "", errors.Join(err, os.RemoveAll(dir))
		}
		binary.dir = dir
	}
	return filepath.Join(binary.dir, "robotlb"), nil
}

// RemoveBinary deletes what Binary built, if anything.
func RemoveBinary() error {
	binary.Lock()
	defer binary.Unlock()
	dir := binary.dir
	binary.dir = ""
	return os.RemoveAll(dir)
}

func build(dir string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	// Leaving out the debugger's tables halves the link time; stack traces do not need them.
	_, err = output(root, "go", "build", "-race="+strconv.FormatBool(raceEnabled), "-ldflags=-w", "-o", dir, "./cmd/robotlb")
	return err
}

func output(dir, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}
