{{- $name := .Values.nameOverride | default "robotlb" }}
{{- $full := printf "%s-%s" .Release.Name $name }}
{{- if contains $name .Release.Name }}{{ $full = .Release.Name }}{{ end }}
{{- with .Values.fullnameOverride }}{{ $full = . }}{{ end }}
{{- $selector := dict "app.kubernetes.io/name" $name "app.kubernetes.io/instance" .Release.Name | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $full }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $full }}-cr}
rules: {{ toJson .Values.serviceAccount.permissions }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $full }}-crb}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $full }}-cr}
subjects:
  - {kind: ServiceAccount, name: {{ $full }}, namespace: {{ .Release.Namespace }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $full }}}
spec:
  replicas: 1
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels: {{ $selector }}
    spec:
      serviceAccountName: {{ $full }}
      containers:
        - name: robotlb
          image: rust-robotlb:0.0.6
          command: [/usr/local/bin/robotlb]
          env:
            {{- range $key, $value := .Values.envs }}
            - {name: {{ $key }}, value: {{ quote $value }}}
            {{- end }}
