# Generated from charts/robotlb by "make generate". Do not edit.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: robotlb
  namespace: "robotlb"
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: "robotlb"
      app.kubernetes.io/instance: "robotlb"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: robotlb
        app.kubernetes.io/name: robotlb
    spec:
      serviceAccountName: robotlb
      # A Service named robotlb-metrics would add ROBOTLB_METRICS_* variables that look like settings.
      enableServiceLinks: false
      # robotlb takes up to 30 s to finish its work, and then hands over the Lease.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: robotlb
          image: "robotlb:dev"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/robotlb]
          args: [run]
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - name: ROBOTLB_LEADER_ELECTION_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: "ROBOTLB_HCLOUD_TOKEN_FILE"
              value: "/var/run/secrets/robotlb/token"
            - name: "ROBOTLB_HEALTH_PROBE_BIND_ADDRESS"
              value: ":8081"
            - name: "ROBOTLB_LEADER_ELECT"
              value: "true"
            - name: "ROBOTLB_LEADER_ELECTION_LEASE_NAME"
              value: "robotlb-leader-election"
            - name: "ROBOTLB_METRICS_BIND_ADDRESS"
              value: ":8080"
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: token
              mountPath: /var/run/secrets/robotlb
              readOnly: true
      volumes:
        - name: token
          secret:
            secretName: "robotlb-token"
            items:
              - key: "token"
                path: token
