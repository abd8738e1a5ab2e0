apiVersion: v1
kind: Node
metadata:
  name: robot-1
status:
  addresses:
    - {type: InternalIP, address: 10.1.0.11}
  conditions:
    - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: robot-2
status:
  addresses:
    - {type: InternalIP, address: 10.1.0.12}
  conditions:
    - {type: Ready, status: "True"}
---
# No Pod runs here, so these stand in for the endpoints that Kubernetes would write.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: web
  labels:
    kubernetes.io/service-name: web
addressType: IPv4
endpoints:
  - {addresses: [10.244.2.1], nodeName: robot-2}
ports:
  - {name: http, port: 80}
  - {name: https, port: 443}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: mqtt
  labels:
    kubernetes.io/service-name: mqtt
addressType: IPv4
endpoints:
  - {addresses: [10.244.2.2], nodeName: robot-2}
ports:
  - {name: mqtt, port: 1883}
