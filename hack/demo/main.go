// Command demo shows robotlb at work with no cluster and no Hetzner account, and fails if any of
// its claims is false. With -playground it leaves the same set-up running instead.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/rig"
)

//go:embed manifests
var manifests embed.FS

func main() {
	playground := flag.Bool("playground", false, "leave the cluster, the simulator and robotlb running until Ctrl-C")
	flag.Parse()
	play := (*demoEnv).tour
	if *playground {
		play = (*demoEnv).playground
	}
	rig.Main("demo", func(ctx context.Context) error { return run(ctx, play) })
}

func run(ctx context.Context, play func(*demoEnv, context.Context) error) (err error) {
	fmt.Println("Building robotlb, and starting kube-apiserver, etcd and a simulator of the Hetzner Cloud API on loopback.")
	s := &demoEnv{}
	if s.robotlbPath, err = controlplane.Binary(); err != nil {
		return err
	}
	if s.kubectlPath, err = controlplane.Tool("kubectl"); err != nil {
		return err
	}
	if s.rig, err = rig.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.rig.Stop()) }()
	if s.project, err = rig.NewProject(rig.Usual()); err != nil {
		return err
	}
	defer s.project.Close()
	if err := s.seed(ctx); err != nil {
		return err
	}
	if s.operator, err = s.rig.StartOperator(ctx, s.robotlbPath, append(s.project.Variables(), "ROBOTLB_LOG_FORMAT=console")...); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.operator.Stop()) }()
	if err := play(s, ctx); err != nil {
		return fmt.Errorf("%w\n%s", err, s.operator.LogTail())
	}
	return nil
}

// seed writes the manifests to the directory where the commands run, and creates the first nodes.
func (s *demoEnv) seed(ctx context.Context) error {
	files, err := fs.Sub(manifests, "manifests")
	if err != nil {
		return err
	}
	if err := os.CopyFS(s.rig.Dir, files); err != nil {
		return err
	}
	if s.cluster, err = client.New(s.rig.Config, client.Options{}); err != nil {
		return err
	}
	_, err = s.execute(ctx, "kubectl apply -f cluster.yaml")
	return err
}
