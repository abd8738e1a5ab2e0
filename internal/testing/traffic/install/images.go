package main

import (
	"context"
	"debug/elf"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"robotlb/hack/release/image"
	"robotlb/internal/testing/traffic/cluster"
	"robotlb/internal/testing/traffic/previous"
)

const (
	repository   = cluster.Registry + "/robotlb"
	webImage     = cluster.Registry + "/web:1"
	traefikImage = cluster.Registry + "/traefik:1"
)

// startRegistry serves every image but the one under test.
func (w *world) startRegistry(ctx context.Context) error {
	traefik, err := exec.LookPath("traefik")
	if err != nil {
		return err
	}
	if err := serve(cluster.Registry, registry.New(registry.Logger(log.New(io.Discard, "", 0)))); err != nil {
		return err
	}
	for _, i := range []struct{ name, program, path string }{
		{cluster.PauseImage, w.job.Pod, "bin/pod"},
		{webImage, w.job.Pod, "bin/pod"},
		{traefikImage, traefik, "bin/traefik"},
		{repository + ":" + previous.Commit, w.job.Previous, image.Entrypoint},
	} {
		if err := push(ctx, i.name, i.program, i.path); err != nil {
			return err
		}
	}
	return nil
}

// push pushes an image that has one of this machine's programs at a path.
func push(ctx context.Context, destination, program, path string) error {
	loader, err := loaderOf(program)
	if err != nil {
		return err
	}
	sources, files := map[string]string{path: program}, image.Files{}
	if loader != "" {
		sources[strings.TrimPrefix(loader, "/")] = loader
	}
	for path, source := range sources {
		content, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		files[path] = image.Program(content)
	}
	packed, err := image.New(runtime.GOARCH, path, files)
	if err != nil {
		return err
	}
	tag, err := name.NewTag(destination, name.Insecure)
	if err != nil {
		return err
	}
	return remote.Write(tag, packed, remote.WithContext(ctx))
}

// loaderOf returns the dynamic loader that a program names, if any. conda-forge's Traefik needs one, though no library.
func loaderOf(program string) (string, error) {
	file, err := elf.Open(program)
	if err != nil {
		return "", err
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			path, err := io.ReadAll(segment.Open())
			return strings.TrimRight(string(path), "\x00"), err
		}
	}
	return "", nil
}
