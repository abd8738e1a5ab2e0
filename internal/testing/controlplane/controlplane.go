// Package controlplane runs a real kube-apiserver and etcd on loopback, for the tests, the demo and the benchmark.
//
// There is no kubelet and no controller manager: Pods never start, nothing makes EndpointSlices, and a deleted
// namespace stays.
package controlplane

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	// Several test packages start their servers at once, on machines with two cores.
	startTimeout = 3 * time.Minute
	stopTimeout  = time.Minute
)

// ControlPlane is a running API server with its own empty etcd.
type ControlPlane struct {
	// Config has every RBAC permission.
	Config *rest.Config
	// Kubeconfig is the path of a file with the same credentials as Config.
	Kubeconfig string

	env *envtest.Environment
	dir string
}

// Start returns once the API server answers. The servers outlive this process unless Stop is called.
// Each NAME=VALUE sets a flag of the API server.
func Start(flags ...string) (*ControlPlane, error) {
	env, err := environment(flags)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "robotlb-controlplane-")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{env: env, dir: dir}
	if c.Config, err = env.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the control plane: %w", err), c.Stop())
	}
	if c.Kubeconfig, err = c.writeKubeconfig(env.KubeConfig); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// Stop ends both servers and removes their data and the kubeconfig files.
func (c *ControlPlane) Stop() error {
	return errors.Join(c.env.Stop(), os.RemoveAll(c.dir))
}

// ServiceAccountKubeconfig writes a kubeconfig that has only the RBAC permissions bound to that service account, and
// returns its path.
func (c *ControlPlane) ServiceAccountKubeconfig(namespace, name string) (string, error) {
	user, err := c.env.AddUser(envtest.User{
		Name:   "system:serviceaccount:" + namespace + ":" + name,
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace},
	}, nil)
	if err != nil {
		return "", fmt.Errorf("make credentials for %s/%s: %w", namespace, name, err)
	}
	content, err := user.KubeConfig()
	if err != nil {
		return "", fmt.Errorf("make a kubeconfig for %s/%s: %w", namespace, name, err)
	}
	return c.writeKubeconfig(content)
}

func (c *ControlPlane) writeKubeconfig(content []byte) (string, error) {
	file, err := os.CreateTemp(c.dir, "kubeconfig-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}

func environment(flags []string) (*envtest.Environment, error) {
	apiServerPath, err := Tool("kube-apiserver")
	if err != nil {
		return nil, err
	}
	etcdPath, err := Tool("etcd")
	if err != nil {
		return nil, err
	}
	kubectlPath, err := Tool("kubectl")
	if err != nil {
		return nil, err
	}

	apiServer := &envtest.APIServer{Path: apiServerPath}
	apiServer.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.96.0.0/16,fd00:10:96::/112").
		Set("service-node-port-range", "20000-50000").
		// Queueing requests fairly takes CPU, and a test's server has only a few clients.
		Set("enable-priority-and-fairness", "false").
		// Without it the server waits a minute for open watches before it stops.
		Set("shutdown-send-retry-after", "true")
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		apiServer.Configure().Set(name, value)
	}

	etcd := &envtest.Etcd{Path: etcdPath}
	// envtest sets this only if etcd's help lists it, which that of 3.4 does not.
	etcd.Configure().Set("unsafe-no-fsync", "true")

	return &envtest.Environment{
		ControlPlane: envtest.ControlPlane{
			APIServer:   apiServer,
			Etcd:        etcd,
			KubectlPath: kubectlPath,
		},
		// Left unset, USE_EXISTING_CLUSTER would aim the tests at the developer's own cluster.
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: startTimeout,
		ControlPlaneStopTimeout:  stopTimeout,
	}, nil
}
