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

func tcpPorts(service *corev1.Service) []int {
	var numbers []int
	for _, port := range service.Spec.Ports {
		if isTCP(port) {
			numbers = append(numbers, int(port.Port))
		}
	}
	return numbers
}

// onlyNodePorts returns a spec that has only what a Survey reads: the nodePorts, and the kind of Service that they are for.
func onlyNodePorts(service *corev1.Service) corev1.ServiceSpec {
	spec := corev1.ServiceSpec{Type: service.Spec.Type, LoadBalancerClass: service.Spec.LoadBalancerClass, HealthCheckNodePort: service.Spec.HealthCheckNodePort}
	for _, port := range service.Spec.Ports {
		if port.NodePort != 0 && isTCP(port) {
			spec.Ports = append(spec.Ports, corev1.ServicePort{Port: port.Port, NodePort: port.NodePort})
		}
	}
	return spec
}
