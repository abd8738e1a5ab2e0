{{- $create := (.Values.rbac | default dict).create }}
{{- if kindIs "bool" $create | ternary $create .Values.serviceAccount.create }}
{{- $name := include "robotlb.fullname" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-cr
  labels:
    {{- include "robotlb.labels" . | nindent 4 }}
rules:
  # "patch" is for the finalizer.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [services/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # This namespace's UID tells one cluster's balancers from another's.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  {{- if include "robotlb.selectsNamespaces" . }}
  # The policy selects namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  {{- end }}
  {{- with .Values.serviceAccount.permissions }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-crb
  labels:
    {{- include "robotlb.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-cr
subjects:
  - kind: ServiceAccount
    name: {{ include "robotlb.serviceAccountName" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- if include "robotlb.elects" . }}
{{- $env := include "robotlb.env" . | fromJson }}
{{- $metadata := include "robotlb.metadata" (dict "root" . "name" (printf "%s-leader-election" $name) "namespace" $env.ROBOTLB_LEADER_ELECTION_NAMESPACE) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
rules:
  # RBAC cannot narrow "create" by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote $env.ROBOTLB_LEADER_ELECTION_LEASE_NAME }}]
    verbs: [get, update]
  # A change of leader is announced as a core event.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-leader-election
subjects:
  - kind: ServiceAccount
    name: {{ include "robotlb.serviceAccountName" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}
