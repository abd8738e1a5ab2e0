package controlplane

import (
	"errors"
	"fmt"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// RunShared is for a TestMain whose tests share one control plane. It gives run an admin's client
// with no rate limit, and ends the process if the set-up or the clean-up fails.
func RunShared(options client.Options, run func(*ControlPlane, client.Client)) {
	log.SetLogger(logr.Discard())
	if err := runShared(options, run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runShared(options client.Options, run func(*ControlPlane, client.Client)) (err error) {
	plane, err := Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop(), RemoveBinary()) }()
	config := rest.CopyConfig(plane.Config)
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	admin, err := client.New(config, options)
	if err != nil {
		return err
	}
	run(plane, admin)
	return nil
}
