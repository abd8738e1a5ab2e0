package admission

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/desired"
	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/fixtures"
)

var (
	plane *controlplane.ControlPlane
	admin client.Client
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	var err error
	if plane, err = controlplane.Start(); err != nil {
		log.Fatal(err)
	}
	config := rest.CopyConfig(plane.Config)
	config.QPS, config.WarningHandlerWithContext = -1, warningCollector{}
	if admin, err = client.New(config, client.Options{}); err == nil {
		m.Run()
	}
	if err := errors.Join(err, plane.Stop()); err != nil {
		log.Fatal(err)
	}
}

// run runs a pinned tool as the cluster's admin.
func run(t *testing.T, stdin, tool string, args ...string) (string, error) {
	t.Helper()
	path, err := controlplane.Tool(tool)
	check(t, err)
	cmd := exec.Command(path, args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + plane.Kubeconfig}
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", tool, err, output)
	}
	return string(output), err
}

// install makes or upgrades the only release, and waits until both policies are in force. The class is "robotlb" if empty.
func install(t *testing.T, class string) {
	t.Helper()
	_, err := run(t, "", "helm", "upgrade", "--install", "robotlb", "../../../charts/robotlb", "--set=token.existingSecret=hcloud,envs.ROBOTLB_LOAD_BALANCER_CLASS="+class)
	check(t, err)
	if class == "" {
		class = "robotlb"
	}
	nearMiss := class[:len(class)-1] + strings.ToUpper(class[len(class)-1:])
	served := create(t, public)
	check(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, denial := update(t, served, ranges)
		return denial != nil && strings.Contains(warningsFor(t, fixtures.Class(nearMiss)), `"`+class+`"`), nil
	}))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// warningCollector adds a request's warnings to the builder that its context holds.
type warningCollector struct{}

func (c warningCollector) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if warnings, ok := ctx.Value(c).(*strings.Builder); ok && strings.Contains(text, "ValidatingAdmissionPolicy") {
		fmt.Fprintln(warnings, text)
	}
}

func collecting(t *testing.T, request func(context.Context) error) (string, error) {
	var warnings strings.Builder
	err := request(context.WithValue(t.Context(), warningCollector{}, &warnings))
	return warnings.String(), err
}

type edit = fixtures.ServiceOption

func all(edits ...edit) edit {
	return func(s *corev1.Service) {
		for _, e := range edits {
			e(s)
		}
	}
}

var (
	annotate = fixtures.Annotations
	ranges   = fixtures.SourceRanges("192.0.2.0/24")
	public   = all(fixtures.Finalizers(desired.Finalizer), fixtures.Ingress("203.0.113.5"))
)

// create stores a Service with its status.
func create(t *testing.T, edits ...edit) *corev1.Service {
	t.Helper()
	service := fixtures.Service("default", "web-"+utilrand.String(8), edits...)
	status := *service.Status.DeepCopy()
	check(t, admin.Create(t.Context(), service))
	// A dry run numbers new nodePorts from 32769 whether they are free or not, and refuses a Service that has one twice.
	for _, port := range service.Spec.Ports {
		if port.NodePort >= 32769 && port.NodePort < 32800 {
			return create(t, edits...)
		}
	}
	service.Status = status
	check(t, admin.Status().Update(t.Context(), service))
	return service
}

// update tries an edit without storing it.
func update(t *testing.T, service *corev1.Service, e edit) (warnings string, denial error) {
	edited := service.DeepCopy()
	e(edited)
	return collecting(t, func(ctx context.Context) error { return admin.Update(ctx, edited, client.DryRunAll) })
}

// warningsFor tries a new Service without storing it.
func warningsFor(t *testing.T, edits ...edit) string {
	t.Helper()
	warnings, err := collecting(t, func(ctx context.Context) error {
		return admin.Create(ctx, fixtures.Service("default", "new", edits...), client.DryRunAll)
	})
	check(t, err)
	return warnings
}

// withAnnotations sets keys as they are written, also those without a prefix.
func withAnnotations(annotations map[string]string) edit {
	return func(s *corev1.Service) { s.Annotations = annotations }
}

// crowded gives a Service the most robotlb/ annotations that the parser takes but one, all of them valid.
func crowded(s *corev1.Service) {
	s.Spec.Ports = nil
	names := []string{"lb-retries", "3", "lb-protocol", "https", "lb-check-status-codes", "2xx,301", "lb-certificate-domains", "*.example.com,example.org",
		"lb-idle-timeout", "90s", "lb-proxy-mode", "true", "lb-check-path", "/healthz"}
	for port := 1000; port < 1073; port++ {
		fixtures.AddPort(fmt.Sprint("port-", port), port, corev1.ProtocolTCP)(s)
		for i := 0; i < len(names); i += 2 {
			annotate(fmt.Sprint(names[i], ".port-", port), names[i+1])(s)
		}
	}
}
