{{- if include "robotlb.hasPolicy" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "robotlb.metadata" (dict "root" . "name" (printf "%s-policy" (include "robotlb.fullname" .))) | nindent 2 }}
data:
  policy.yaml: |
    {{- toYaml .Values.policy | nindent 4 }}
{{- end }}
