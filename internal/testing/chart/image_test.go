package chart

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// stages returns the Dockerfile's instructions: those that build, and those that make the image.
func stages(t *testing.T) (build, image []string) {
	t.Helper()
	before, after, ok := strings.Cut(read(t, root+"/Dockerfile"), "\nFROM scratch\n")
	if !ok {
		t.Fatal("the image does not start from scratch, so it may hold a shell")
	}
	return strings.Split(before, "\n"), strings.Split(after, "\n")
}

func TestImageFitsTheChart(t *testing.T) {
	_, image := stages(t)
	pod := podSpec(t, render(t, withToken))
	command := pod.Containers[0].Command[0]
	for _, want := range []string{
		"COPY --from=build /src/bin/image /",
		`ENTRYPOINT ["` + command + `"]`,
		"ENV PATH=" + filepath.Dir(command),
		fmt.Sprintf("USER %d:%d", *pod.SecurityContext.RunAsUser, *pod.SecurityContext.RunAsGroup),
	} {
		if !slices.Contains(image, want) {
			t.Errorf("the Dockerfile lacks %s", want)
		}
	}
}

// The build stage is replayed with the local compiler, on only the files that reach a builder.
func TestDockerfileBuildsAStaticBinary(t *testing.T) {
	build, _ := stages(t)
	src := t.TempDir()
	for _, pattern := range strings.Fields(read(t, root+"/.dockerignore")) {
		name, allowed := strings.CutPrefix(pattern, "!")
		if _, err := os.Stat(filepath.Join(root, name)); allowed && err == nil {
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(src, name)), 0o755))
			check(t, exec.Command("cp", "-R", filepath.Join(root, name), filepath.Join(src, name)).Run())
		}
	}
	for _, line := range build {
		// The build fetches by itself what it needs; "go mod download" would fetch more.
		if strings.HasPrefix(line, "RUN ") && line != "RUN go mod download" {
			cmd := exec.Command("sh", "-c", strings.TrimPrefix(line, "RUN "))
			cmd.Dir = src
			cmd.Env = append(os.Environ(), "TARGETARCH="+runtime.GOARCH, "VERSION=1.2.3-test", "RELEASE=-quick", "GOTOOLCHAIN=local")
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", line, err, output)
			}
		}
	}

	binary := filepath.Join(src, "bin/image", podSpec(t, render(t, withToken)).Containers[0].Command[0])
	file, err := elf.Open(binary)
	check(t, err)
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary needs a dynamic loader, which the image lacks")
	}
	if strings.Contains(read(t, binary), "robotlb/internal/testing/") {
		t.Error("test code is linked into the binary")
	}
	if runtime.GOOS == "linux" {
		cmd := exec.Command(binary, "--version")
		cmd.Env = []string{}
		version, err := cmd.Output()
		check(t, err)
		wantText(t, string(version), "1.2.3-test")
	}
}
