# An ingress controller that learns the client's address. It must expect the PROXY protocol too, or every request fails.
apiVersion: v1
kind: Service
metadata:
  name: ingress
  annotations:
    robotlb/lb-proxy-mode: "true"
spec:
  type: LoadBalancer
  loadBalancerClass: robotlb
  # Only nodes that run one of its Pods get traffic.
  externalTrafficPolicy: Local
  selector:
    app: ingress
  ports:
    - name: http
      port: 80
    - name: https
      port: 443
