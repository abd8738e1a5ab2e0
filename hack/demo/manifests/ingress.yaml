apiVersion: v1
kind: Service
metadata:
  name: ingress
  annotations:
    robotlb/guest-of: api
spec:
  type: LoadBalancer
  loadBalancerClass: robotlb
  selector:
    app: ingress
  ports:
    - {name: https, port: 443}
