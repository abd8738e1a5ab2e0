# A balancer that reaches some of the nodes through the Cloud Network of their vSwitch.
apiVersion: v1
kind: Service
metadata:
  name: api
  annotations:
    robotlb/lb-network: my-network
    robotlb/lb-location: fsn1
    robotlb/node-selector: "!node-role.kubernetes.io/control-plane"
spec:
  type: LoadBalancer
  loadBalancerClass: robotlb
  selector:
    app: api
  ports:
    - name: https
      port: 443
      targetPort: 8443
