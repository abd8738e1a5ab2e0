package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"golang.org/x/mod/semver"

	"robotlb/hack/release/image"
)

const (
	checksumsFile = "checksums.txt"
	imageNameFile = "image.txt"
)

// commitPattern matches what "git describe" prints in a repository without tags.
var commitPattern = regexp.MustCompile(`^[0-9a-f]{7,40}(-dirty)?$`)

// dist writes a release whose image will be published in a repository. It pushes nothing.
func (b *builder) dist(ctx context.Context, repository, out string) error {
	if commitPattern.MatchString(b.version) {
		b.version = "0.0.0-g" + b.version
	}
	notes, err := b.checkRelease(repository)
	if err := errors.Join(err, checkReplaceable(out)); err != nil {
		return err
	}
	files := image.Files{"notes.md": image.Data([]byte(notes))}
	if len(b.licence) > 0 {
		files[licenceFile] = image.Data(b.licence)
	}
	for _, p := range b.platforms {
		program, err := b.program(ctx, p)
		if err != nil {
			return err
		}
		files[p.fileName()] = image.Program(program)
	}
	pinned, err := b.addImage(ctx, files, repository)
	if err != nil {
		return err
	}
	if err := errors.Join(b.addManifests(ctx, files, pinned), b.addSBOM(ctx, files)); err != nil {
		return err
	}
	if err := writeRelease(files, out); err != nil {
		return err
	}
	fmt.Println(pinned)
	return nil
}

// checkRelease finds mistakes before the builds, which take minutes. It returns the release's notes.
func (b *builder) checkRelease(repository string) (string, error) {
	if semver.Canonical("v"+b.version) != "v"+b.version {
		return "", fmt.Errorf("VERSION is %q, but the chart needs one like 1.2.3 or 1.2.3-rc.1", b.version)
	}
	if _, err := name.NewRepository(repository, name.StrictValidation); err != nil {
		return "", fmt.Errorf("REPOSITORY is %q, but must name a registry and no tag, as in: make dist REPOSITORY=registry.example.com/robotlb", repository)
	}
	changelog, err := os.ReadFile("CHANGELOG.md")
	if err != nil {
		return "", err
	}
	return releaseNotes(string(changelog), b.version)
}

// checkReplaceable allows only a directory that is empty or holds an earlier release.
func checkReplaceable(out string) error {
	entries, err := os.ReadDir(out)
	if out == "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; name a directory in DIST", err)
	}
	isRelease := func(entry fs.DirEntry) bool { return entry.Name() == imageNameFile }
	if len(entries) > 0 && !slices.ContainsFunc(entries, isRelease) {
		return fmt.Errorf("%s holds files that are not a release; remove it, or name another directory in DIST", out)
	}
	return nil
}

// addImage adds the image as an archive in OCI's layout, and returns its name with its digest.
func (b *builder) addImage(ctx context.Context, files image.Files, repository string) (string, error) {
	index, err := b.index(ctx)
	if err != nil {
		return "", err
	}
	digest, err := index.Digest()
	if err != nil {
		return "", err
	}
	contents, err := collect(func(dir string) error {
		path, err := layout.Write(dir, empty.Index)
		if err != nil {
			return err
		}
		return path.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": b.version}))
	})
	var archive bytes.Buffer
	if err := errors.Join(err, contents.WriteTar(&archive)); err != nil {
		return "", err
	}
	pinned := fmt.Sprintf("%s:%s@%s", repository, b.version, digest)
	files["image.tar"], files[imageNameFile] = image.Data(archive.Bytes()), image.Data([]byte(pinned+"\n"))
	return pinned, nil
}

func (b *builder) addManifests(ctx context.Context, files image.Files, pinned string) error {
	manifests, err := collect(func(dir string) error {
		_, err := execute(ctx, nil, "bash", "hack/package.sh", pinned, dir)
		return err
	})
	maps.Copy(files, manifests)
	return err
}

// addSBOM lists the Go modules in each program. The image holds no other software.
func (b *builder) addSBOM(ctx context.Context, files image.Files) error {
	syft, err := execute(ctx, nil, "bash", "hack/tools.sh", "syft")
	if err != nil {
		return err
	}
	sbom, err := execute(ctx, []string{"SYFT_CHECK_FOR_APP_UPDATE=false"}, syft, "scan", "dir:"+b.dir, "--quiet", "--output=spdx-json",
		"--override-default-catalogers=go-module-binary-cataloger", "--source-name=robotlb", "--source-version="+b.version)
	files["sbom.spdx.json"] = image.Data([]byte(sbom + "\n"))
	return err
}

// collect returns the files that a function writes to a temporary directory.
func collect(write func(dir string) error) (image.Files, error) {
	dir, err := os.MkdirTemp("", "robotlb-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := write(dir); err != nil {
		return nil, err
	}
	files := image.Files{}
	return files, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = image.Data(content)
		return err
	})
}

// writeRelease replaces the directory, so that no file of an earlier version gets published.
func writeRelease(files image.Files, out string) error {
	if err := errors.Join(os.RemoveAll(out), os.MkdirAll(out, 0o755)); err != nil {
		return err
	}
	var checksums []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(file.Content), name)
		if err := os.WriteFile(filepath.Join(out, name), file.Content, fs.FileMode(file.Mode)); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(out, checksumsFile), checksums, 0o644)
}
