package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/uuid"

	"robotlb/internal/testing/fixtures"
)

// The objects are as bulky as a real cluster's, since that is what the operator's memory goes to. The API server adds
// their managedFields.

const (
	poolLabel = "example.com/pool"
	edgePool  = "edge"
	// imagesPerNode is the most that a kubelet reports by default.
	imagesPerNode = 50
)

func nodeName(i int) string { return fmt.Sprintf("robot-%04d", i) }

func nodeIP(i int) string { return fmt.Sprintf("10.1.%d.%d", 1+i/250, 1+i%250) }

func digest(of ...int) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, of))) }

func newNode(i int, pool string) *corev1.Node {
	name := nodeName(i)
	resources := corev1.ResourceList{
		"cpu": resource.MustParse("32"), "memory": resource.MustParse("131806152Ki"), "pods": resource.MustParse("110"),
		"ephemeral-storage": resource.MustParse("1843268256Ki"), "hugepages-1Gi": {}, "hugepages-2Mi": {},
	}
	node := fixtures.Node(name,
		fixtures.ProviderID(fmt.Sprint("hrobot://", 2000000+i)), fixtures.InternalIPs(nodeIP(i)), fixtures.Addresses(corev1.NodeHostName, name))
	node.Labels = map[string]string{
		poolLabel: pool, "example.com/rack": fmt.Sprint("r", i/20), "instance.hetzner.cloud/provided-by": "robot",
		corev1.LabelHostname: name, corev1.LabelInstanceTypeStable: "AX102",
		corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux", "beta.kubernetes.io/arch": "amd64", "beta.kubernetes.io/os": "linux",
		corev1.LabelTopologyRegion: "hel1", corev1.LabelTopologyZone: "hel1-dc7",
	}
	node.Annotations = map[string]string{
		"node.alpha.kubernetes.io/ttl":                           "15",
		"volumes.kubernetes.io/controller-managed-attach-detach": "true",
		"alpha.kubernetes.io/provided-node-ip":                   nodeIP(i),
		"csi.volume.kubernetes.io/nodeid":                        fmt.Sprintf(`{"rbd.csi.ceph.com":%q,"cephfs.csi.ceph.com":%[1]q}`, name),
	}
	node.Spec.PodCIDR = fmt.Sprintf("100.%d.%d.0/24", 64+i/256, i%256)
	node.Status.Capacity, node.Status.Allocatable = resources, resources
	node.Status.Conditions, node.Status.Images = healthyConditions(), images(i)
	node.Status.NodeInfo = corev1.NodeSystemInfo{
		MachineID: digest(i)[:32], SystemUUID: string(uuid.NewUUID()), BootID: string(uuid.NewUUID()),
		KernelVersion: "6.12.48+deb13-amd64", OSImage: "Debian GNU/Linux 13 (trixie)", OperatingSystem: "linux", Architecture: "amd64",
		ContainerRuntimeVersion: "containerd://2.1.4", KubeletVersion: "v1.34.3",
	}
	return node
}

func healthyConditions() []corev1.NodeCondition {
	conditions := []corev1.NodeCondition{
		{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionFalse, Reason: "CiliumIsUp", Message: "Cilium is running on this node"},
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory", Message: "kubelet has sufficient memory available"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure", Message: "kubelet has no disk pressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID", Message: "kubelet has sufficient PID available"},
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status"},
	}
	for i := range conditions {
		conditions[i].LastHeartbeatTime, conditions[i].LastTransitionTime = metav1.Now(), metav1.Now()
	}
	return conditions
}

func images(node int) []corev1.ContainerImage {
	var images []corev1.ContainerImage
	for i := range imagesPerNode {
		repository := fmt.Sprintf("registry.example.com/platform/workload-%04d", (node+i*37)%2000)
		images = append(images, corev1.ContainerImage{
			Names:     []string{repository + "@sha256:" + digest(node, i), fmt.Sprintf("%s:v1.%d.0", repository, i)},
			SizeBytes: int64(20+i) << 20,
		})
	}
	return images
}

// newService returns a Service with two ports, as kubectl apply would store it.
func newService(namespace, name string, kind corev1.ServiceType) (*corev1.Service, error) {
	service := fixtures.Service(namespace, name, fixtures.Type(kind), fixtures.ServicePorts(
		corev1.ServicePort{Name: "http", Port: 80, TargetPort: intstr.FromString("http")},
		corev1.ServicePort{Name: "https", Port: 443, TargetPort: intstr.FromString("https")},
	))
	service.Labels = appLabels(name)
	service.Spec.Selector = map[string]string{"app.kubernetes.io/name": name, "app.kubernetes.io/instance": name}
	applied, err := json.Marshal(service)
	service.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: string(applied)}
	return service, err
}

func appLabels(name string) map[string]string {
	return map[string]string{
		"app.kubernetes.io/name": name, "app.kubernetes.io/instance": name, "app.kubernetes.io/version": "1.4.2",
		"app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": "workload-3.1.0",
	}
}

// newSlice gives the i-th Service from 1 to 11 Pods, spread over the nodes.
func newSlice(service *corev1.Service, i, nodes int) *discoveryv1.EndpointSlice {
	slice := fixtures.EndpointSlice(service.Namespace, service.Name, digest(i)[:5])
	slice.GenerateName = service.Name + "-"
	slice.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(service, corev1.SchemeGroupVersion.WithKind("Service"))}
	slice.Ports = []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}, {Name: new("https"), Port: new(int32(8443))}}
	maps.Copy(slice.Labels, appLabels(service.Name))
	slice.Labels[discoveryv1.LabelManagedBy] = "endpointslice-controller.k8s.io"
	for pod := range 1 + i%11 {
		node := (i*13 + pod*89) % nodes
		endpoint := fixtures.Endpoint(nodeName(node))
		endpoint.Addresses = []string{fmt.Sprintf("100.%d.%d.%d", 64+node/256, node%256, 2+i%250)}
		endpoint.Zone = new("hel1-dc7")
		endpoint.TargetRef = &corev1.ObjectReference{Kind: "Pod", Namespace: service.Namespace, Name: service.Name + "-" + digest(i, pod)[:16], UID: uuid.NewUUID()}
		slice.Endpoints = append(slice.Endpoints, endpoint)
	}
	return slice
}
