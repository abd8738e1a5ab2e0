package main

import (
	"archive/tar"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"robotlb/hack/release/image"
)

func TestMain(m *testing.M) {
	if err := os.Chdir("../.."); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(content)
}

// startRegistry serves a registry on loopback that wants a login, and saves one with this password as Docker would.
func startRegistry(t *testing.T, password string) (host string) {
	t.Helper()
	open := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		open.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	host, dir := server.Listener.Addr().String(), t.TempDir()
	login := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("user:"+password)))
	check(t, os.WriteFile(filepath.Join(dir, "config.json"), login, 0o600))
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("HELM_CONFIG_HOME", t.TempDir())
	return host
}

func TestPushAndDistMakeTheSameImage(t *testing.T) {
	host, dist := startRegistry(t, "right"), t.TempDir()
	check(t, run(t.Context(), []string{"push", "-quick", "-version=v1.2.3-rc.1", "-image=" + host + "/mine:latest"}))
	tag, err := name.NewTag(host + "/mine:latest")
	check(t, err)
	pushed, err := remote.Get(tag, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	check(t, err)

	for _, stale := range []string{imageNameFile, "robotlb-1.2.2.tgz"} {
		check(t, os.WriteFile(filepath.Join(dist, stale), nil, 0o600))
	}
	check(t, run(t.Context(), []string{"dist", "-quick", "-version=1.2.3-rc.1", "-image=" + host + "/team/robotlb", "-out=" + dist}))
	pinned := fmt.Sprintf("%s/team/robotlb:1.2.3-rc.1@%s\n", host, pushed.Digest)
	for file, want := range map[string]string{imageNameFile: pinned, "install.yaml": "image: " + pinned, "sbom.spdx.json": "pkg:golang/github.com/hetznercloud/hcloud-go"} {
		if !strings.Contains(read(t, dist, file), want) {
			t.Errorf("%s lacks %q", file, want)
		}
	}
	wantChecksums(t, dist)

	published, err := execute(t.Context(), nil, "bash", "hack/publish.sh", dist)
	check(t, err)
	if want := fmt.Sprintf("%[1]s/team/robotlb@%s\n%[1]s/team/charts/robotlb@sha256:", host, pushed.Digest); !strings.HasPrefix(published, want) {
		t.Errorf("published %q, want it to start with %q", published, want)
	}

	index, err := pushed.ImageIndex()
	check(t, err)
	manifest, err := index.IndexManifest()
	check(t, err)
	if got := manifest.Manifests[0].Platform.String(); got != "linux/"+runtime.GOARCH {
		t.Errorf("the image is for %s", got)
	}
	packed, err := index.Image(manifest.Manifests[0].Digest)
	check(t, err)
	wantDockerfilesSettings(t, packed)
	files := unpack(t, packed)
	if !x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"]) {
		t.Error("the image has no CA certificates")
	}
	program := filepath.Join(dist, platform{"linux", runtime.GOARCH}.fileName())
	if string(files[image.Entrypoint]) != read(t, program) {
		t.Error("the image holds another program than the release")
	}
	if version, err := exec.Command(program, "--version").Output(); runtime.GOOS == "linux" && string(version) != "robotlb version 1.2.3-rc.1\n" {
		t.Errorf("--version gave %q and %v", version, err)
	}
}

func wantChecksums(t *testing.T, dist string) {
	t.Helper()
	entries, err := os.ReadDir(dist)
	check(t, err)
	var want string
	for _, entry := range entries {
		if entry.Name() != checksumsFile {
			want += fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, dist, entry.Name()))), entry.Name())
		}
	}
	if diff := cmp.Diff(want, read(t, dist, checksumsFile)); diff != "" {
		t.Errorf("checksums (-want +got):\n%s", diff)
	}
}

func wantDockerfilesSettings(t *testing.T, packed v1.Image) {
	t.Helper()
	file, err := packed.ConfigFile()
	check(t, err)
	for _, line := range []string{"USER " + file.Config.User, "ENV " + strings.Join(file.Config.Env, " "), fmt.Sprintf("ENTRYPOINT %q", file.Config.Entrypoint)} {
		if !strings.Contains(read(t, "Dockerfile"), "\n"+line+"\n") {
			t.Errorf("the Dockerfile lacks %s", line)
		}
	}
}

func unpack(t *testing.T, packed v1.Image) map[string][]byte {
	t.Helper()
	files, archive := map[string][]byte{}, tar.NewReader(mutate.Extract(packed))
	for header, err := archive.Next(); !errors.Is(err, io.EOF); header, err = archive.Next() {
		check(t, err)
		files[header.Name], err = io.ReadAll(archive)
		check(t, err)
	}
	return files
}

func TestMistakesNameTheirFix(t *testing.T) {
	host, occupied := startRegistry(t, "wrong"), t.TempDir()
	check(t, os.WriteFile(filepath.Join(occupied, "thesis.txt"), nil, 0o600))
	dist := "dist -out=" + t.TempDir() + " -image=" + host + "/robotlb"
	for args, want := range map[string]string{
		"push -image=robotlb:dev":                                   "must name a registry and a tag",
		"push -image=" + host + "/robotlb":                          "must name a registry and a tag",
		"push -image=" + host + "/robotlb:1":                        "auth login " + host,
		"push -version=":                                            "VERSION is",
		dist + ":1 -version=1.2.3-rc.1":                             "must name a registry and no tag",
		dist + " -version=1.2":                                      "needs one like 1.2.3",
		dist + " -version=99.0.0":                                   `rename "## Unreleased" to "## 99.0.0"`,
		dist + " -version=0123abc -out=" + occupied:                 "holds files that are not a release",
		dist + " -version=0123abc -out=" + occupied + "/thesis.txt": "name a directory in DIST",
		"publish": "want push, dist or files",
	} {
		if err := run(t.Context(), append(strings.Fields(args), "-quick")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestReleaseNotes(t *testing.T) {
	const changelog = "# Changelog\n\n## Unreleased\n\nnext\n\n## 1.2.30 (2027-02-01)\n\n### Part\n\nnew\n\n## v1.2.3\n\nold\n"
	for version, want := range map[string]string{"1.2.3": "old\n", "1.2.30": "### Part\n\nnew\n", "1.3.0-rc.1": "next\n"} {
		if got, err := releaseNotes(changelog, version); got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", version, got, err, want)
		}
	}
}
