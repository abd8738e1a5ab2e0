# Generated from charts/robotlb by "make generate". Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
  name: robotlb
---
apiVersion: v1
automountServiceAccountToken: true
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb
  namespace: robotlb
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-leader-election
  namespace: robotlb
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - robotlb-leader-election
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-cr
rules:
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ""
  resources:
  - services/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resourceNames:
  - kube-system
  resources:
  - namespaces
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-leader-election
  namespace: robotlb
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: robotlb-leader-election
subjects:
- kind: ServiceAccount
  name: robotlb
  namespace: robotlb
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-crb
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: robotlb-cr
subjects:
- kind: ServiceAccount
  name: robotlb
  namespace: robotlb
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb-metrics
  namespace: robotlb
spec:
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
  selector:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: robotlb
    app.kubernetes.io/name: robotlb
  name: robotlb
  namespace: robotlb
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: robotlb
      app.kubernetes.io/name: robotlb
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: robotlb
        app.kubernetes.io/name: robotlb
    spec:
      containers:
      - args:
        - run
        command:
        - /usr/local/bin/robotlb
        env:
        - name: ROBOTLB_LEADER_ELECTION_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: ROBOTLB_HCLOUD_TOKEN_FILE
          value: /var/run/secrets/robotlb/token
        - name: ROBOTLB_HEALTH_PROBE_BIND_ADDRESS
          value: :8081
        - name: ROBOTLB_LEADER_ELECT
          value: "true"
        - name: ROBOTLB_LEADER_ELECTION_LEASE_NAME
          value: robotlb-leader-election
        - name: ROBOTLB_METRICS_BIND_ADDRESS
          value: :8080
        image: robotlb:dev
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 20
          timeoutSeconds: 5
        name: robotlb
        ports:
        - containerPort: 8080
          name: metrics
        - containerPort: 8081
          name: health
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
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/run/secrets/robotlb
          name: token
          readOnly: true
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: robotlb
      terminationGracePeriodSeconds: 45
      volumes:
      - name: token
        secret:
          items:
          - key: token
            path: token
          secretName: robotlb-token
