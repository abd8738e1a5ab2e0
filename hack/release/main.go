// Command release builds what robotlb ships. Run it in the repository's top directory.
//
//	release push  -image REGISTRY/NAME:TAG     build the image and push it
//	release dist  -image REGISTRY/NAME -out D  write a whole release to a directory
//	release files -arch ARCH -out D            write the image's files, for the Dockerfile
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	usage := errors.New("want push, dist or files, and then only flags; -h after the command lists them")
	if len(args) == 0 {
		return usage
	}
	flags := flag.NewFlagSet(args[0], flag.ExitOnError)
	version := flags.String("version", "dev", "what robotlb --version prints")
	quick := flags.Bool("quick", false, "for tests: build only for this machine, and reuse the packages that go build has compiled, "+
		"which makes the digest depend on the checkout's path")
	image := flags.String("image", "", "where the image goes")
	out := flags.String("out", "dist", "the directory to write")
	arch := flags.String("arch", runtime.GOARCH, "the architecture of the files")
	if err := flags.Parse(args[1:]); err != nil || flags.NArg() > 0 {
		return usage
	}
	b, err := newBuilder(*version, *quick)
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	switch args[0] {
	case "push":
		return b.push(ctx, *image)
	case "dist":
		return b.dist(ctx, *image, *out)
	case "files":
		return b.writeFiles(ctx, *arch, *out)
	default:
		return usage
	}
}

// execute returns what a program prints, and passes its complaints on.
func execute(ctx context.Context, variables []string, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), variables...), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return strings.TrimSpace(string(output)), nil
}
