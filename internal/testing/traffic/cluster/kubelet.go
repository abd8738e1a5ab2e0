package cluster

import (
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/testing/rig"
	"robotlb/internal/testing/traffic/web"
)

const (
	// PodPort is where every Pod listens.
	PodPort = 8080
	// ProxyProtocolAnnotation makes a Pod demand the PROXY header, if it is "true".
	ProxyProtocolAnnotation = "traffic.test/proxy-protocol"

	// startTime is how long a Pod takes to turn Ready.
	startTime = time.Second
)

// startPod stands in for the kubelet. Call terminate when the Pod is being deleted.
func (n *Node) startPod(pod *corev1.Pod) (terminate context.CancelFunc) {
	n.lastPodIP = n.lastPodIP.Next()
	ip := n.lastPodIP
	wanted, terminate := context.WithCancel(n.running)
	n.cluster.background(n.running, "Pod "+pod.Name, func() error { return n.runPod(pod, ip, wanted.Done()) })
	return terminate
}

// runPod runs a well-behaved server: it serves during the preStop sleep, then stops listening and
// finishes its open requests. The Pod is Ready until the server exits, as with a slow readiness probe.
func (n *Node) runPod(pod *corev1.Pod, ip netip.Addr, deleted <-chan struct{}) error {
	ctx, log := n.running, n.cluster.log.With("run", pod.Labels[AppLabel], "pod", pod.Name, "node", n.Name)
	if err := rig.Sleep(ctx, startTime); err != nil {
		return err
	}
	listener, err := n.network.Listen(netip.AddrPortFrom(ip, PodPort).String())
	if err != nil {
		return err
	}
	defer listener.Close()
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		web.Server{Pod: pod.Name, Node: n.Name, ProxyProtocol: pod.Annotations[ProxyProtocolAnnotation] == "true"}.Serve(listener)
	}()
	if err := n.setPodStatus(pod, ip, corev1.PodRunning, corev1.ConditionTrue); err != nil {
		return err
	}
	log.Info("pod ready")

	<-deleted
	log.Info("pod terminating")
	if err := rig.Sleep(ctx, preStopSleep(pod)); err != nil {
		return err
	}
	listener.Close()
	log.Info("pod stopped listening")
	<-exited
	log.Info("pod exited")
	if err := n.setPodStatus(pod, ip, corev1.PodSucceeded, corev1.ConditionFalse); err != nil {
		return err
	}
	// The DaemonSet controller may delete a finished Pod first.
	return client.IgnoreNotFound(n.cluster.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)))
}

// IsReady reports whether a Pod is Ready and not being deleted.
func IsReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func preStopSleep(pod *corev1.Pod) time.Duration {
	if hooks := pod.Spec.Containers[0].Lifecycle; hooks != nil {
		return time.Duration(hooks.PreStop.Sleep.Seconds) * time.Second
	}
	return 0
}

func (n *Node) setPodStatus(pod *corev1.Pod, ip netip.Addr, phase corev1.PodPhase, ready corev1.ConditionStatus) error {
	pods := n.cluster.Client.CoreV1().Pods(pod.Namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := pods.Get(n.running, pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		status := &current.Status
		status.Phase, status.PodIP, status.PodIPs = phase, ip.String(), []corev1.PodIP{{IP: ip.String()}}
		status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()}}
		_, err = pods.UpdateStatus(n.running, current, metav1.UpdateOptions{})
		return err
	})
}
