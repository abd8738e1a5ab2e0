package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/sandbox"
)

const (
	// Registry is where real nodes pull images from, without TLS.
	Registry = BridgeIP + ":5000"
	// PauseImage must be pushed before a Pod can start. Its program does nothing until it gets SIGTERM.
	PauseImage = Registry + "/pause:1"
	// BalancerIP is an address of the bridge in the network's cloud subnet, where a real balancer's is.
	BalancerIP = "10.0.0.2"

	apiServiceIP = "10.96.0.1"
)

// RealPrograms are those that StartReal needs on top of Programs.
var RealPrograms = []string{"kube-scheduler", "kubelet", "containerd", "runc", "host-local"}

// StartReal starts a cluster with kube-scheduler and no nodes, whose Pods can reach the API server. Add nodes with AddRealNode.
func StartReal(ctx context.Context, dir string, log *slog.Logger, abort context.CancelCauseFunc) (*Cluster, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey(apiServiceIP, []net.IP{net.ParseIP(BridgeIP)}, nil)
	if err != nil {
		return nil, err
	}
	files, err := writeFiles("pods", map[string]string{"tls.crt": string(certificate), "tls.key": string(key)})
	if err := errors.Join(err, setUpBridge()); err != nil {
		return nil, err
	}
	c, err := start(dir, log, abort,
		"bind-address=0.0.0.0", "advertise-address="+BridgeIP, "endpoint-reconciler-type=lease",
		// envtest's own certificate is valid only for loopback.
		fmt.Sprintf("tls-sni-cert-key=%[1]s/tls.crt,%[1]s/tls.key:%s", files, BridgeIP),
		// envtest turns off the plugin that gives a Pod its token.
		"disable-admission-plugins=", "kubelet-preferred-address-types=InternalIP")
	if err != nil {
		return nil, err
	}
	return c, errors.Join(
		sandbox.Network{}.IP("address add "+BalancerIP+"/32 dev bridge0"),
		c.startControllers(ctx, "serviceaccount,root-ca-cert-publisher,garbagecollector,namespace,disruption", "--root-ca-file="+files+"/tls.crt"),
		c.startProgram(ctx, sandbox.Network{}, "kube-scheduler.log", "kube-scheduler", "--leader-elect=false", "--secure-port=0"))
}

// AddRealNode boots a node with a kubelet and containerd below a cgroup, and returns when it is Ready.
func (c *Cluster) AddRealNode(ctx context.Context, number int, cgroup sandbox.Cgroup) error {
	n, err := c.newNode(number, "route add "+BalancerIP+" dev eth0")
	if err != nil {
		return err
	}
	n.running, n.stop = context.WithCancel(ctx)
	files, filesErr := machineFiles(number)
	config, configErr := writeFiles(n.Name, files)
	logs := filepath.Join(c.Dir, n.Name)
	toPods := fmt.Sprintf("route add %s via %s", podSubnet(number), PrivateIP(number))
	if err := errors.Join(filesErr, configErr, os.MkdirAll(logs, 0o755), sandbox.Network{}.IP(toPods)); err != nil {
		return err
	}
	logName := "kubelet-" + n.Name + ".log"
	err = c.startProgram(n.running, n.network, logName, "env", "NODE="+n.Name, "CONFIG="+config, "LOGS="+logs, "CGROUPS="+strings.Join(cgroup, "\n"),
		"bash", config+"/machine.sh", "--node-ip="+PrivateIP(number).String())
	if err != nil {
		return err
	}
	if err := rig.Await(ctx, 2*time.Minute, func() error { return n.checkSchedulable(ctx) }); err != nil {
		return errors.Join(fmt.Errorf("start %s: %w", n.Name, err), c.logTail(logName))
	}
	return n.startKubeProxy()
}

func (n *Node) checkSchedulable(ctx context.Context) error {
	object, err := n.cluster.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
	if err == nil && len(object.Spec.Taints) > 0 {
		return fmt.Errorf("it has the taints %v", object.Spec.Taints)
	}
	return err
}

// writeFiles returns a new directory with these files. In them, @DIR@ stands for that directory.
func writeFiles(name string, files map[string]string) (string, error) {
	dir := filepath.Join(os.TempDir(), "config", name)
	for name, content := range files {
		path := filepath.Join(dir, name)
		content = strings.ReplaceAll(content, "@DIR@", dir)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			return "", err
		}
	}
	return dir, nil
}
