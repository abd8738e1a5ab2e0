# A balancer with the operator's defaults, and fast health checks.
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    # docs/rollouts.md has the settings that the workload needs.
    robotlb/graceful: "true"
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
