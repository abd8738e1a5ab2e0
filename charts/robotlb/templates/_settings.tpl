{{/* A scalar as text. Helm reads numbers as floats, and would print a network ID as 1.2345678e+07. */}}
{{- define "robotlb.text" -}}
{{ if kindIs "string" . }}{{ . }}{{ else if not (kindIs "invalid" .) }}{{ toJson . }}{{ end }}
{{- end }}

{{/*
A released chart names its image and digest in an annotation. As a default of image.digest, the digest would silently
win over a user's own tag.
*/}}
{{- define "robotlb.image" -}}
{{- $image := printf "%s:%s" .Values.image.repository (include "robotlb.text" .Values.image.tag | default .Chart.AppVersion) }}
{{- $released := get (.Chart.Annotations | default dict | toJson | fromJson) "image" }}
{{- if .Values.image.digest }}{{ $image }}@{{ .Values.image.digest }}
{{- else if hasPrefix (print $image "@") $released }}{{ $released }}
{{- else }}{{ $image }}
{{- end }}
{{- end }}

{{- define "robotlb.replicas" -}}
{{ kindIs "invalid" .Values.replicas | ternary .Values.replicaCount .Values.replicas | int }}
{{- end }}

{{/* The token given in values, or nothing. */}}
{{- define "robotlb.inlineToken" -}}
{{ include "robotlb.text" (.Values.envs | default dict).ROBOTLB_HCLOUD_TOKEN }}
{{- end }}

{{/* The name of HCCM's Secret, or nothing. With --reuse-values the whole key can be missing. */}}
{{- define "robotlb.hccmSecret" -}}
{{ with (.Values.hccmSecret | default dict).name }}{{ . }}{{ end }}
{{- end }}

{{/* The Secret to mount the token from, or nothing. */}}
{{- define "robotlb.tokenSecret" -}}
{{ if include "robotlb.inlineToken" . }}{{ include "robotlb.fullname" . }}-token{{ else }}{{ .Values.token.existingSecret | default (include "robotlb.hccmSecret" .) }}{{ end }}
{{- end }}

{{/* "true" or nothing. An empty list of rules counts, so that adding the first rule restarts no Pod. */}}
{{- define "robotlb.hasPolicy" -}}
{{ if hasKey (.Values.policy | default dict) "rules" }}true{{ end }}
{{- end }}

{{/* Not empty if a rule of the policy has a namespaceSelector, even an empty one. */}}
{{- define "robotlb.selectsNamespaces" -}}
{{ range (.Values.policy | default dict).rules }}{{ if hasKey . "namespaceSelector" }}true{{ end }}{{ end }}
{{- end }}

{{/*
The container's variables as a JSON object: the chart's own, then .Values.envs over them. Ports, probes and
RBAC permissions are all derived from this, so they cannot disagree with the process.
*/}}
{{- define "robotlb.env" -}}
{{- $env := dict
  "ROBOTLB_HEALTH_PROBE_BIND_ADDRESS" ":8081"
  "ROBOTLB_METRICS_BIND_ADDRESS" (.Values.metrics.enabled | ternary ":8080" "0")
  "ROBOTLB_LEADER_ELECT" "true"
  "ROBOTLB_LEADER_ELECTION_LEASE_NAME" (printf "%s-leader-election" (include "robotlb.fullname" .))
}}
{{- if include "robotlb.tokenSecret" . }}
{{- $_ := set $env "ROBOTLB_HCLOUD_TOKEN_FILE" "/var/run/secrets/robotlb/token" }}
{{- end }}
{{- if include "robotlb.hasPolicy" . }}
{{- $_ := set $env "ROBOTLB_POLICY_FILE" "/etc/robotlb/policy/policy.yaml" }}
{{- end }}
{{- if .Values.replaceHCCM }}
{{- $_ := set $env "ROBOTLB_REPLACE_HCCM" "true" }}
{{- end }}
{{- range $name, $value := omit (.Values.envs | default dict) "ROBOTLB_HCLOUD_TOKEN" }}
{{- with include "robotlb.text" $value }}{{ $_ := set $env $name . }}{{ end }}
{{- end }}
{{- toJson $env }}
{{- end }}

{{/* The port of a bind address, or nothing if the listener is off. */}}
{{- define "robotlb.port" -}}
{{ with trim . | splitList ":" | last | int }}{{ . }}{{ end }}
{{- end }}

{{- define "robotlb.metricsPort" -}}
{{ include "robotlb.port" (include "robotlb.env" . | fromJson).ROBOTLB_METRICS_BIND_ADDRESS }}
{{- end }}

{{- define "robotlb.healthPort" -}}
{{ include "robotlb.port" (include "robotlb.env" . | fromJson).ROBOTLB_HEALTH_PROBE_BIND_ADDRESS }}
{{- end }}

{{/* "true" or nothing. */}}
{{- define "robotlb.elects" -}}
{{ if not (has ((include "robotlb.env" . | fromJson).ROBOTLB_LEADER_ELECT | trim | lower) (list "false" "f" "no" "n" "off" "0" "disabled")) }}true{{ end }}
{{- end }}

{{/* Of names, the one that shares the largest part of its pairs of letters with word. Helm has no edit distance. */}}
{{- define "robotlb.closest" -}}
{{- $word := upper .word }}
{{- $closest := "" }}
{{- $highest := -1 }}
{{- range $name := .names }}
{{- $shared := dict }}
{{- range $i := until (sub (len $name) 1 | int) }}
{{- $pair := substr $i (add $i 2 | int) $name }}
{{- if contains $pair $word }}{{ $_ := set $shared $pair true }}{{ end }}
{{- end }}
{{- $score := div (mul (len $shared) 1000) (add (len $name) (len $word)) }}
{{- if gt $score $highest }}{{ $closest = $name }}{{ $highest = $score }}{{ end }}
{{- end }}
{{- $closest }}
{{- end }}
