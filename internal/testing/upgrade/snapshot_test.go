package upgrade

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	settingsFile   = "settings.env"
	hetznerFile    = "hetzner.json"
	kubernetesFile = "kubernetes.json"
)

// snapshot is what an operator left behind, and the settings that it ran with.
type snapshot struct {
	settings []string
	// hetzner is JSON in the form that [hetznersim.Sim.Restore] takes.
	hetzner    []byte
	kubernetes []*unstructured.Unstructured
}

func readSnapshot(dir string) (snapshot, error) {
	settings, settingsErr := os.ReadFile(filepath.Join(dir, settingsFile))
	hetzner, hetznerErr := os.ReadFile(filepath.Join(dir, hetznerFile))
	kubernetes, kubernetesErr := os.ReadFile(filepath.Join(dir, kubernetesFile))
	if err := errors.Join(settingsErr, hetznerErr, kubernetesErr); err != nil {
		return snapshot{}, err
	}
	s := snapshot{settings: strings.Fields(string(settings)), hetzner: hetzner}
	err := json.Unmarshal(kubernetes, &s.kubernetes)
	return s, err
}

func (s snapshot) write(dir string) error {
	kubernetes, err := json.MarshalIndent(s.kubernetes, "", "  ")
	if err != nil {
		return err
	}
	writeFile := func(name, content string) error {
		if content != "" {
			content += "\n"
		}
		return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)
	}
	return errors.Join(
		os.MkdirAll(dir, 0o755),
		writeFile(settingsFile, strings.Join(s.settings, "\n")),
		writeFile(hetznerFile, string(s.hetzner)),
		writeFile(kubernetesFile, string(kubernetes)),
	)
}
