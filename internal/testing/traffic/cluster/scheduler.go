package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

const (
	// AppLabel names the workload of a Pod.
	AppLabel = "app"
	// NodesAnnotation lists the nodes on which a Pod may run, separated by commas. It gets the first
	// of those that have had the fewest Pods of its workload, so a replacement moves if it can.
	NodesAnnotation = "traffic.test/nodes"
)

type placement struct{ app, node string }

// scheduler stands in for kube-scheduler. It binds each new Pod and hands it to its node.
type scheduler struct {
	cluster *Cluster
	placed  map[placement]int
	// terminate tells a Pod's node of its deletion.
	terminate map[types.UID]context.CancelFunc
}

func (c *Cluster) watchPods(ctx context.Context) error {
	s := &scheduler{cluster: c, placed: map[placement]int{}, terminate: map[types.UID]context.CancelFunc{}}
	handle := func(object any) {
		if err := s.handle(ctx, object.(*corev1.Pod)); err != nil {
			c.abort(fmt.Errorf("schedule a Pod: %w", err))
		}
	}
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    handle,
		UpdateFunc: func(_, object any) { handle(object) },
	})
	c.pods = factory.Core().V1().Pods().Lister()
	factory.Start(ctx.Done())
	return err
}

// Pods returns the Pods of a workload, from a cache.
func (c *Cluster) Pods(app string) ([]corev1.Pod, error) {
	cached, err := c.pods.List(labels.SelectorFromSet(labels.Set{AppLabel: app}))
	pods := make([]corev1.Pod, len(cached))
	for i, pod := range cached {
		pods[i] = *pod
	}
	return pods, err
}

func (s *scheduler) handle(ctx context.Context, pod *corev1.Pod) error {
	if terminate, bound := s.terminate[pod.UID]; bound {
		if pod.DeletionTimestamp != nil {
			terminate()
		}
		return nil
	}
	app := pod.Labels[AppLabel]
	node := slices.MinFunc(candidates(pod), func(a, b string) int {
		return cmp.Compare(s.placed[placement{app, a}], s.placed[placement{app, b}])
	})
	s.placed[placement{app, node}]++
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
	if err := s.cluster.Client.CoreV1().Pods(pod.Namespace).Bind(ctx, binding, metav1.CreateOptions{}); err != nil {
		return err
	}
	s.terminate[pod.UID] = s.cluster.Node(node).startPod(pod)
	return nil
}

func candidates(pod *corev1.Pod) []string {
	// The DaemonSet controller names the node in this term.
	if affinity := pod.Spec.Affinity; affinity != nil {
		return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values
	}
	return strings.Split(pod.Annotations[NodesAnnotation], ",")
}
