package main

import (
	"context"
	"errors"
	"fmt"
	"go/version"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/mod/modfile"

	"robotlb/hack/release/image"
)

type platform struct{ os, arch string }

var platforms = []platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"}}

func (p platform) fileName() string {
	if p.os == "windows" {
		return "robotlb-windows-" + p.arch + ".exe"
	}
	return "robotlb-" + p.os + "-" + p.arch
}

// builder compiles and packs one version of the working directory.
type builder struct {
	version, module string
	// licence is empty while the repository has none.
	licence   []byte
	platforms []platform
	quick     bool
	// dir holds the compiled programs, and nothing else.
	dir string
}

const licenceFile = "LICENSE"

var (
	tagPattern     = regexp.MustCompile(`^v\d`)
	versionPattern = regexp.MustCompile(`^\w[\w.+-]*$`)
)

func newBuilder(name string, quick bool) (*builder, error) {
	if !versionPattern.MatchString(name) {
		return nil, fmt.Errorf("VERSION is %q, but may hold only letters, digits, dots, hyphens and a plus", name)
	}
	// The tag v1.2.3 and the release 1.2.3 must give the same image.
	if tagPattern.MatchString(name) {
		name = name[1:]
	}
	b := &builder{version: name, platforms: platforms, quick: quick}
	if quick {
		b.platforms = []platform{{"linux", runtime.GOARCH}}
	}
	content, err := os.ReadFile("go.mod")
	if err != nil {
		return nil, fmt.Errorf("%w; run this in the repository's top directory", err)
	}
	goMod, err := modfile.Parse("go.mod", content, nil)
	if err != nil {
		return nil, err
	}
	b.module = goMod.Module.Mod.Path
	if pinned := goMod.Toolchain; pinned != nil && !quick && version.Compare(runtime.Version(), pinned.Name) != 0 {
		fmt.Fprintf(os.Stderr, "Warning: this is %s, but go.mod pins %s. The digest will differ from other builds of this commit, "+
			"and an older Go may have known vulnerabilities. Run make with GOTOOLCHAIN=auto to use the pinned one.\n", runtime.Version(), pinned.Name)
	}
	if b.licence, err = os.ReadFile(licenceFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	b.dir, err = os.MkdirTemp("", "robotlb-release-")
	return b, err
}

// program compiles robotlb for a platform, once.
func (b *builder) program(ctx context.Context, p platform) ([]byte, error) {
	path := filepath.Join(b.dir, p.fileName())
	if content, err := os.ReadFile(path); err == nil {
		return content, nil
	}
	fmt.Fprintf(os.Stderr, "Building %s for %s/%s\n", b.version, p.os, p.arch)
	// The user's own values of these would change the program. Go reads an empty value as unset, and then takes a saved one.
	variables := []string{"CGO_ENABLED=0", "GOOS=" + p.os, "GOARCH=" + p.arch, "GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOWORK=off"}
	_, err := execute(ctx, variables, "go", "build", "-trimpath="+strconv.FormatBool(!b.quick), "-buildvcs=false",
		"-ldflags=-s -w -X main.version="+b.version, "-o", path, "./cmd/robotlb")
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func (b *builder) files(ctx context.Context, arch string) (image.Files, error) {
	program, err := b.program(ctx, platform{"linux", arch})
	if err != nil {
		return nil, err
	}
	files := image.Robotlb(program)
	if len(b.licence) > 0 {
		files["usr/share/licenses/robotlb/"+licenceFile] = image.Data(b.licence)
	}
	return files, nil
}

func (b *builder) writeFiles(ctx context.Context, arch, out string) error {
	files, err := b.files(ctx, arch)
	if err != nil {
		return err
	}
	for name, file := range files {
		path := filepath.Join(out, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, file.Content, fs.FileMode(file.Mode))); err != nil {
			return err
		}
	}
	return nil
}

// index returns the image for all Linux platforms.
func (b *builder) index(ctx context.Context) (v1.ImageIndex, error) {
	var images []v1.Image
	for _, p := range b.platforms {
		if p.os != "linux" {
			continue
		}
		files, err := b.files(ctx, p.arch)
		if err != nil {
			return nil, err
		}
		packed, err := image.New(p.arch, image.Entrypoint, files)
		if err != nil {
			return nil, err
		}
		images = append(images, packed)
	}
	annotations := map[string]string{"org.opencontainers.image.version": b.version}
	if host, _, _ := strings.Cut(b.module, "/"); strings.Contains(host, ".") {
		annotations["org.opencontainers.image.source"] = "https://" + b.module
	}
	return image.Index(images, annotations)
}
