package upgrade

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	settingsFile   = "settings.env"
	policyFile     = "policy.yaml"
	hetznerFile    = "hetzner.json"
	kubernetesFile = "kubernetes.json"
)

// snapshot is what an operator left behind, and the settings that it ran with.
type snapshot struct {
	settings []string
	policy   string
	// hetzner is JSON in the form that [hetznersim.Sim.Restore] takes.
	hetzner    []byte
	kubernetes []*unstructured.Unstructured
}

func readSnapshot(dir string) (snapshot, error) {
	settings, settingsErr := os.ReadFile(filepath.Join(dir, settingsFile))
	hetzner, hetznerErr := os.ReadFile(filepath.Join(dir, hetznerFile))
	kubernetes, kubernetesErr := os.ReadFile(filepath.Join(dir, kubernetesFile))
	policy, policyErr := os.ReadFile(filepath.Join(dir, policyFile))
	if errors.Is(policyErr, fs.ErrNotExist) {
		policyErr = nil
	}
	if err := errors.Join(settingsErr, policyErr, hetznerErr, kubernetesErr); err != nil {
		return snapshot{}, err
	}
	s := snapshot{settings: strings.Fields(string(settings)), policy: string(policy), hetzner: hetzner}
	err := json.Unmarshal(kubernetes, &s.kubernetes)
	return s, err
}

func (s snapshot) write(dir string) error {
	kubernetes, err := onePerLine(s.kubernetes)
	if err != nil {
		return err
	}
	writeFile := func(name, content string) error {
		if content != "" {
			content += "\n"
		}
		return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)
	}
	err = os.MkdirAll(dir, 0o755)
	if err == nil && s.policy != "" {
		err = writeFile(policyFile, s.policy)
	}
	return errors.Join(
		err,
		writeFile(settingsFile, strings.Join(s.settings, "\n")),
		writeFile(hetznerFile, string(s.hetzner)),
		writeFile(kubernetesFile, kubernetes),
	)
}

// onePerLine returns a JSON array that is half the size of an indented one, and can still be searched by line.
func onePerLine[T any](items []T) (string, error) {
	lines := make([]string, len(items))
	for i, item := range items {
		line, err := json.Marshal(item)
		if err != nil {
			return "", err
		}
		lines[i] = "\n" + string(line)
	}
	return "[" + strings.Join(lines, ",") + "\n]", nil
}
