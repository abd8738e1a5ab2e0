package desired

import corev1 "k8s.io/api/core/v1"

// NodePorts lists the TCP ports that the nodes open for a Service of any type.
func NodePorts(service *corev1.Service) []int {
	var numbers []int
	for _, port := range service.Spec.Ports {
		if port.NodePort != 0 && isTCP(port) {
			numbers = append(numbers, int(port.NodePort))
		}
	}
	if port := service.Spec.HealthCheckNodePort; port != 0 {
		numbers = append(numbers, int(port))
	}
	return numbers
}

// onlyNodePorts returns a spec from which NodePorts gives the same answer, and that has nothing else.
func onlyNodePorts(service *corev1.Service) corev1.ServiceSpec {
	var spec corev1.ServiceSpec
	for _, number := range NodePorts(service) {
		spec.Ports = append(spec.Ports, corev1.ServicePort{NodePort: int32(number)})
	}
	return spec
}
