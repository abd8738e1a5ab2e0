package docs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"robotlb/internal/annotation"
	"robotlb/internal/desired"
	"robotlb/internal/options"
	"robotlb/internal/resolve"
	"robotlb/internal/testing/controlplane"
)

var (
	foreignPattern    = regexp.MustCompile(`^# (Values for|File) `)
	annotationPattern = regexp.MustCompile(`(?m)(^|[{,]) *` + annotation.Prefix)
)

// document is one YAML document of a block.
type document struct {
	where, text string
	content     map[string]any
}

func (d document) isManifest() bool { return d.content["apiVersion"] != nil }

func (d document) isChartValues() bool { return !d.isManifest() && !foreignPattern.MatchString(d.text) }

// forEach runs a test on each of the manual's documents that it wants.
func forEach(t *testing.T, wants func(document) bool, test func(*testing.T, document)) {
	t.Helper()
	tested := 0
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			if b.language != "yaml" {
				if strings.Contains(b.text, "apiVersion:") {
					t.Errorf("%s: a manifest outside a yaml block is not tested", b.where)
				}
				continue
			}
			for text := range strings.SplitSeq(b.text, "\n---\n") {
				d := document{where: b.where, text: text}
				if err := yaml.UnmarshalStrict([]byte(text), &d.content); err != nil {
					t.Errorf("%s: %v", b.where, err)
				} else if wants(d) {
					tested++
					t.Run(d.where, func(t *testing.T) { test(t, d) })
				}
			}
		}
	}
	if tested == 0 {
		t.Error("the manual has no such document")
	}
}

func TestAPIServerAndRobotlbAcceptEveryManifest(t *testing.T) {
	kube := startCluster(t)
	settings := desired.Settings{Class: "robotlb", Defaults: annotation.BuiltInDefaults(), PrimaryIPsAllowed: true}

	forEach(t, document.isManifest, func(t *testing.T, d document) {
		object := &unstructured.Unstructured{Object: d.content}
		object.SetNamespace(corev1.NamespaceDefault)
		check(t, kube.Create(t.Context(), object, client.FieldValidation("Strict")))
		defer func() { check(t, kube.Delete(t.Context(), object)) }()
		if object.GetKind() != "Service" {
			return
		}

		// As stored, with its nodePorts and defaults.
		var service corev1.Service
		check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &service))
		isMetalLBs := service.Spec.LoadBalancerClass != nil && *service.Spec.LoadBalancerClass == "metallb"
		if state := resolve.Offline(settings.Check(&service)); (state.Role == desired.Serve) == isMetalLBs || state.Err != nil || len(state.Warnings) > 0 {
			t.Errorf("served: %t, error: %v, warnings: %v", state.Role == desired.Serve, state.Err, state.Warnings)
		}
	})
}

// startCluster returns a client of an API server that also knows the kinds in testdata.
func startCluster(t *testing.T) client.Client {
	t.Helper()
	plane := controlplane.StartCluster(t)
	_, err := envtest.InstallCRDs(plane.AdminConfig, envtest.CRDInstallOptions{Paths: []string{"testdata"}, ErrorIfPathMissing: true, MaxTime: 2 * time.Minute})
	check(t, err)
	kube, err := client.New(plane.AdminConfig, client.Options{})
	check(t, err)
	return kube
}

// Other projects' values and kinds hold the annotations of the Service that they make.
func TestAnnotationsInOtherDocumentsAreValid(t *testing.T) {
	wants := func(d document) bool {
		return d.content["kind"] != "Service" && annotationPattern.MatchString(d.text)
	}
	forEach(t, wants, func(t *testing.T, d document) {
		annotations := map[string]string{}
		collectAnnotations(t, d.content, annotations)
		parsed, err := annotation.Parse(annotations, annotation.BuiltInDefaults(), []annotation.ServicePort{{Number: 80}, {Number: 443}, {Number: 15021, Name: "status-port"}})
		if len(annotations) == 0 || err != nil || len(parsed.Warnings) > 0 {
			t.Errorf("annotations: %v, error: %v, warnings: %v", annotations, err, parsed.Warnings)
		}
	})
}

func collectAnnotations(t *testing.T, tree map[string]any, into map[string]string) {
	t.Helper()
	for key, value := range tree {
		if branch, isBranch := value.(map[string]any); isBranch {
			collectAnnotations(t, branch, into)
		} else if strings.HasPrefix(key, annotation.Prefix) {
			text, isText := value.(string)
			if into[key] = text; !isText {
				t.Errorf("the value of %s needs quotes", key)
			}
		}
	}
}

func TestChartAndOperatorAcceptEveryValuesFile(t *testing.T) {
	helm, err := controlplane.Tool("helm")
	check(t, err)
	forEach(t, document.isChartValues, func(t *testing.T, d document) {
		token := "--set=token.existingSecret=token"
		if d.content["hccmSecret"] != nil {
			token = "--namespace=kube-system"
		}
		render := exec.Command(helm, "template", "robotlb", filepath.Join(root, "charts/robotlb"), token, "--values", "-")
		render.Env, render.Stdin = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}, strings.NewReader(d.text)
		if output, err := render.CombinedOutput(); err != nil {
			t.Errorf("helm template: %v\n%s", err, output)
		}

		var environment []string
		variables, _ := d.content["envs"].(map[string]any)
		for name, value := range variables {
			environment = append(environment, fmt.Sprintf("%s=%v", name, value))
		}
		_, err := options.Register(pflag.NewFlagSet("robotlb", pflag.ContinueOnError)).Resolve(environment)
		check(t, err)
	})
}
