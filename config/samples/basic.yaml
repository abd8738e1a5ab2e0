# A balancer with the operator's defaults.
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  type: LoadBalancer
  # Keeps other controllers away. It cannot be added later.
  loadBalancerClass: robotlb
  selector:
    app: web
  ports:
    - name: http
      port: 80
      targetPort: 8080
