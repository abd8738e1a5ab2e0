package upgrade

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"robotlb/internal/testing/controlplane"
)

var (
	plane *controlplane.ControlPlane
	// kube has every right, and no cache.
	kube client.Client
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	if err := runAll(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runAll(m *testing.M) (err error) {
	if plane, err = controlplane.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	config := rest.CopyConfig(plane.Config)
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	if kube, err = client.New(config, client.Options{FieldOwner: "user"}); err != nil {
		return err
	}
	m.Run()
	return nil
}
