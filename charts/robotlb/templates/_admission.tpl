{{/* "true" or nothing, from root and action. With --reuse-values the whole key can be missing. */}}
{{- define "robotlb.admits" -}}
{{ if and (dig .action true (.root.Values.admissionPolicies | default dict)) (semverCompare ">=1.30.0-0" .root.Capabilities.KubeVersion.Version) }}true{{ end }}
{{- end }}

{{/* A binding, and its policy up to the match conditions, from root, action and operations. */}}
{{- define "robotlb.admissionPolicy" -}}
{{- $name := printf "%s-%s" (include "robotlb.fullname" .root) .action -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "robotlb.labels" .root | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [{{ title .action }}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "robotlb.labels" .root | nindent 4 }}
spec:
  # An expression that fails or costs too much lets the request pass.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        operations: [{{ .operations }}]
  matchConditions:
    # With many more, the request could time out before the limit of cost is reached.
    - name: few-annotations
      expression: size(object.metadata.?annotations.orValue({})) <= 1024
{{- end }}

{{/* CEL that follows an annotation's value, to make it what the parser reads. Go lowers these two letters to ASCII. */}}
{{- define "robotlb.normalize" -}}
trim().replace('\u0130', 'i').replace('\u212a', 'k').lowerAscii()
{{- end }}

{{/* A pattern for a class's letters and digits. Unless they are few, one letter may be wrong, missing, added or swapped. */}}
{{- define "robotlb.nearClass" -}}
{{- $class := regexReplaceAll "[^a-z0-9]" (lower .) "" }}
{{- $patterns := list $class }}
{{- if gt (len $class) 4 }}
{{- $patterns = list (print $class "[a-z]?") }}
{{- range $i, $letter := splitList "" $class }}
{{- $head := substr 0 $i $class }}
{{- $tail := substr (add1 $i | int) -1 $class }}
{{- $patterns = append $patterns (print $head "[a-z]?" $letter "?" $tail) }}
{{- if $tail }}{{ $patterns = append $patterns (print $head (trunc 1 $tail) $letter (substr 1 -1 $tail)) }}{{ end }}
{{- end }}
{{- end -}}
^({{ join "|" $patterns }})$
{{- end }}
