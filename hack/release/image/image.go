// Package image packs files into container images, with no container engine. An image holds no time and no owner
// from the machine that packed it, so the same files always give the same digest.
package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// user is a number, because the kubelet cannot check runAsNonRoot against a name.
const user = "65532:65532"

// File is a regular file.
type File struct {
	Content []byte
	Mode    int64
}

// Program is a file that everyone may run.
func Program(content []byte) File { return File{content, 0o755} }

// Data is a file that everyone may read.
func Data(content []byte) File { return File{content, 0o644} }

// Files are keyed by their paths, which do not start with a slash.
type Files map[string]File

// WriteTar writes an archive of the files and their directories.
func (f Files) WriteTar(w io.Writer) error {
	headers := map[string]tar.Header{}
	for name, file := range f {
		headers[name] = tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: file.Mode, Size: int64(len(file.Content))}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			headers[dir] = tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755}
		}
	}
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		header := headers[name]
		header.ModTime = time.Unix(0, 0)
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := archive.Write(f[name].Content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// New returns a Linux image that holds only these files, and runs the one at entrypoint as a user other than root.
func New(arch, entrypoint string, files Files) (v1.Image, error) {
	var archive bytes.Buffer
	if err := files.WriteTar(&archive); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	layer, layerErr := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, baseErr := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: v1.Time{Time: time.Unix(0, 0).UTC()}, RootFS: v1.RootFS{Type: "layers"},
		// The PATH is for "kubectl exec ... -- robotlb status".
		Config: v1.Config{User: user, Entrypoint: []string{"/" + entrypoint}, Env: []string{"PATH=/" + path.Dir(entrypoint)}},
	})
	if err := errors.Join(layerErr, baseErr); err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// Index joins the images of several architectures under one digest.
func Index(images []v1.Image, annotations map[string]string) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return mutate.Annotations(index, annotations).(v1.ImageIndex), nil
}
