package failover

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"robotlb/internal/testing/controlplane"
	"robotlb/internal/testing/fixtures"
	"robotlb/internal/testing/hetznersim"
)

const (
	namespace = "default"
	// waitTimeout bounds a wait that normally takes seconds. A new leader may first spend 90 s expecting a late create.
	waitTimeout = 4 * time.Minute
)

var leaseKey = client.ObjectKey{Namespace: namespace, Name: "robotlb"}

// world is a cluster and a Hetzner project, and what the test has asked of them.
type world struct {
	*testing.T
	config *rest.Config
	admin  client.Client
	sim    *hetznersim.Sim

	nodes []int
	// pods has an entry for each Service: the node of its only Pod, or anyNode.
	pods map[string]int
}

// anyNode marks a Service whose externalTrafficPolicy is Cluster.
const anyNode = 0

func newWorld(t *testing.T) *world {
	cluster := controlplane.StartCluster(t)
	w := &world{T: t, config: cluster.Config, admin: cluster.Admin, pods: map[string]int{}}
	t.Cleanup(func() { w.check(controlplane.RemoveBinary()) })
	w.sim = hetznersim.New(hetznersim.Options{
		OwnAllIPs: true, Latency: 20 * time.Millisecond, Switches: hetznersim.Switches{ActionDuration: 200 * time.Millisecond},
	})
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// await returns once a function has nothing more to object.
func (w *world) await(objection func() error) {
	w.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(50 * time.Millisecond) {
		err := objection()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			w.Fatalf("after %v: %v", waitTimeout, err)
		}
	}
}

func (w *world) awaitThat(what string, done func() bool) {
	w.Helper()
	w.await(func() error {
		if done() {
			return nil
		}
		return errors.New("still waiting until " + what)
	})
}

func nodeName(node int) string { return fmt.Sprint("robot-", node) }

func nodeAddress(node int) string { return fmt.Sprint("203.0.113.", node) }

func (w *world) addNode(node int) {
	w.check(w.admin.Create(w.Context(), fixtures.Node(nodeName(node), fixtures.ExternalIPs(nodeAddress(node)), fixtures.Ready)))
	w.nodes = append(w.nodes, node)
}

func (w *world) deleteNode(node int) {
	w.check(w.admin.Delete(w.Context(), fixtures.Node(nodeName(node))))
	w.nodes = slices.DeleteFunc(w.nodes, func(other int) bool { return other == node })
}

func (w *world) addService(name string, node int) {
	service := fixtures.Service(namespace, name)
	if node != anyNode {
		fixtures.Local(service)
		// Otherwise a Pod that moves would cause no write.
		fixtures.Annotations("graceful", "false")(service)
		w.check(w.admin.Create(w.Context(), fixtures.EndpointSlice(namespace, name, "pods", fixtures.Endpoint(nodeName(node)))))
	}
	w.check(w.admin.Create(w.Context(), service))
	w.pods[name] = node
}

func (w *world) deleteService(name string) {
	w.check(w.admin.Delete(w.Context(), fixtures.Service(namespace, name)))
	delete(w.pods, name)
}

// movePods puts the Pod of every Local Service on one node.
func (w *world) movePods(node int) {
	for name, old := range w.pods {
		if old != anyNode {
			w.check(w.admin.Update(w.Context(), fixtures.EndpointSlice(namespace, name, "pods", fixtures.Endpoint(nodeName(node)))))
			w.pods[name] = node
		}
	}
}

func (w *world) services() map[string]corev1.Service {
	var list corev1.ServiceList
	w.check(w.admin.List(w.Context(), &list, client.InNamespace(namespace)))
	byName := map[string]corev1.Service{}
	for _, service := range list.Items {
		byName[service.Name] = service
	}
	return byName
}

func (w *world) lease() *coordinationv1.Lease {
	var lease coordinationv1.Lease
	w.check(client.IgnoreNotFound(w.admin.Get(w.Context(), leaseKey, &lease)))
	return &lease
}

func (w *world) holder() string { return ptr.Deref(w.lease().Spec.HolderIdentity, "") }

// awaitSuccessor returns the next holder of the Lease.
func (w *world) awaitSuccessor(old string) (holder string) {
	w.Helper()
	w.awaitThat("another replica holds the Lease", func() bool {
		holder = w.holder()
		return holder != old && holder != ""
	})
	return holder
}
