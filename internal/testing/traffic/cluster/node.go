package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/sandbox"
)

// leaseInterval is the kubelet's default.
const leaseInterval = 10 * time.Second

// Node is a Robot server.
type Node struct {
	Name string

	cluster *Cluster
	number  int
	network sandbox.Network
	// running ends when the node is powered off.
	running context.Context
	stop    context.CancelFunc
	// lastPodIP belongs to the goroutine that watches Pods.
	lastPodIP netip.Addr
}

// AddNode boots a node, and returns when it is Ready. It registers as NotReady, starts kube-proxy after the delay,
// and turns Ready once that works, like a node whose network plugin needs kube-proxy.
func (c *Cluster) AddNode(ctx context.Context, number int, delay time.Duration) error {
	n, err := c.newNode(number, fmt.Sprintf("route add local %s dev lo", podSubnet(number)))
	if err != nil {
		return err
	}
	object := fixtures.Node(n.Name, fixtures.ProviderID(fmt.Sprint("hrobot://", number)), fixtures.NotReady,
		fixtures.InternalIPs(PrivateIP(number).String()), fixtures.ExternalIPs(PublicIP(number).String()))
	if _, err := c.Client.CoreV1().Nodes().Create(ctx, object, metav1.CreateOptions{}); err != nil {
		return err
	}
	return n.boot(ctx, delay)
}

// newNode makes a node's network, with one route of its own. The cluster's kubeconfig works in it.
func (c *Cluster) newNode(number int, route string) (*Node, error) {
	network, err := nodeNetwork(number, route)
	if err != nil {
		return nil, err
	}
	n := &Node{Name: NodeName(number), cluster: c, number: number, network: network, lastPodIP: podSubnet(number).Addr()}
	c.mu.Lock()
	c.nodes[n.Name] = n
	c.mu.Unlock()
	apiServer, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	return n, relay(network, apiServer.Host)
}

func (n *Node) boot(ctx context.Context, delay time.Duration) error {
	c := n.cluster
	n.running, n.stop = context.WithCancel(ctx)
	c.background(n.running, "the Lease of "+n.Name, n.renewLease)
	if err := rig.Sleep(ctx, delay); err != nil {
		return err
	}
	if err := n.startKubeProxy(); err != nil {
		return err
	}
	c.log.Info("node ready", "node", n.Name)
	return n.update(ctx, c.Client.CoreV1().Nodes().UpdateStatus, fixtures.Ready)
}

func (n *Node) startKubeProxy() error {
	c, logName := n.cluster, "kube-proxy-"+n.Name+".log"
	err := c.startProgram(n.running, n.network, logName, "kube-proxy",
		"--hostname-override="+n.Name, "--proxy-mode=nftables", "--cluster-cidr="+podRange, "--nodeport-addresses="+cmp.Or(c.NodePortAddresses, "0.0.0.0/0"),
		// With their defaults, these write settings of the whole machine, or need more than a user namespace gives.
		"--oom-score-adj=0", "--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	if err != nil {
		return err
	}
	client := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	err = rig.Await(n.running, time.Minute, func() error {
		response, err := client.Get(fmt.Sprintf("http://%s:10256/healthz", PrivateIP(n.number)))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		// kube-proxy is healthy before it has written its first rules.
		return n.network.NFT("list chain ip kube-proxy services")
	})
	if err != nil {
		return errors.Join(fmt.Errorf("start kube-proxy, which needs Linux 5.13 and nft 1.0.1 or later: %w", err), c.logTail(logName))
	}
	return nil
}

func (n *Node) renewLease() error {
	leases := n.cluster.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease, err := leases.Create(n.running, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		lease, err = leases.Get(n.running, n.Name, metav1.GetOptions{})
	}
	for err == nil {
		lease.Spec.RenewTime = new(metav1.NowMicro())
		if lease, err = leases.Update(n.running, lease, metav1.UpdateOptions{}); err == nil {
			err = rig.Sleep(n.running, leaseInterval)
		}
	}
	return err
}

// Taint adds a taint with the effect NoSchedule.
func (n *Node) Taint(ctx context.Context, key string) error {
	n.cluster.log.Info("node tainted", "node", n.Name)
	return n.update(ctx, n.cluster.Client.CoreV1().Nodes().Update, fixtures.Taint(key))
}

// SetCordoned cordons or uncordons the node.
func (n *Node) SetCordoned(ctx context.Context, cordoned bool) error {
	n.cluster.log.Info("node changed", "node", n.Name, "cordoned", cordoned)
	return n.update(ctx, n.cluster.Client.CoreV1().Nodes().Update, func(node *corev1.Node) { node.Spec.Unschedulable = cordoned })
}

// Reboot silences a node that has no Pods for a time, and returns when its kube-proxy works again.
func (n *Node) Reboot(ctx context.Context, downtime time.Duration) error {
	if err := errors.Join(n.PowerOff(), rig.Sleep(ctx, downtime), n.reconnect()); err != nil {
		return err
	}
	return n.boot(ctx, 0)
}

// PowerOff silences the node. Kubernetes is not told.
func (n *Node) PowerOff() error {
	n.cluster.log.Info("node powered off", "node", n.Name)
	n.stop()
	return n.disconnect()
}

type nodeWriter func(context.Context, *corev1.Node, metav1.UpdateOptions) (*corev1.Node, error)

func (n *Node) update(ctx context.Context, write nodeWriter, edit fixtures.NodeOption) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := n.cluster.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(object)
		_, err = write(ctx, object, metav1.UpdateOptions{})
		return err
	})
}

// PrivateIP is the node's InternalIP.
func (n *Node) PrivateIP() netip.Addr { return PrivateIP(n.number) }
