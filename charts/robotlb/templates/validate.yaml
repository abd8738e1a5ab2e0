{{- /*
Checks for which the schema cannot give a clear message. Helm renders templates in reverse order of their names, so
this one fails first, before another template fails on the same values.
*/}}
{{- if not .Values.token }}
{{- fail "this chart's defaults are missing, which is what --reuse-values does after another chart; use --reset-then-reuse-values or -f" }}
{{- end }}

{{- $sources := list }}
{{- if include "robotlb.hccmSecret" . }}{{ $sources = append $sources "hccmSecret.name" }}{{ end }}
{{- if .Values.token.existingSecret }}{{ $sources = append $sources "token.existingSecret" }}{{ end }}
{{- if include "robotlb.inlineToken" . }}{{ $sources = append $sources "envs.ROBOTLB_HCLOUD_TOKEN" }}{{ end }}
{{- if (.Values.envs | default dict).ROBOTLB_HCLOUD_TOKEN_FILE }}{{ $sources = append $sources "envs.ROBOTLB_HCLOUD_TOKEN_FILE" }}{{ end }}
{{- if gt (len $sources) 1 }}
{{- fail (printf "the Hetzner token is given by %s; keep one" (join " and " $sources)) }}
{{- end }}
{{- if not (or $sources .Values.existingSecrets) }}
{{- fail "no Hetzner token is given; set token.existingSecret to a Secret that holds it, or use hccmSecret.name, existingSecrets or envs.ROBOTLB_HCLOUD_TOKEN" }}
{{- end }}

{{- $envs := .Values.envs | default dict }}
{{- $settings := .Files.Get "files/settings.yaml" | fromYamlArray }}
{{- /* Saved values of the Rust robotlb's fork may hold these, and the operator only warns of them. */}}
{{- $retired := list "ROBOTLB_TRACING_ENABLED" "ROBOTLB_TRACING_SAMPLE_RATIO" "ROBOTLB_OTLP_ENDPOINT" "ROBOTLB_SERVICE_NAME" }}
{{- range $name, $value := $envs }}
{{- if and (regexMatch "(?i)^\\s*robot[-_.]?lb" $name) (include "robotlb.text" $value | trim) (not (has $name (concat $settings $retired))) }}
{{- fail (printf "envs.%s is not a setting; the closest one is %s. Rename or remove it" $name (include "robotlb.closest" (dict "word" $name "names" $settings))) }}
{{- end }}
{{- end }}

{{- with include "robotlb.hccmSecret" . }}
{{- $namespace := $.Values.hccmSecret.namespace | default "kube-system" }}
{{- if ne $namespace $.Release.Namespace }}
{{- fail (printf "a Pod in %s cannot use the Secret %s/%s; install with --namespace %s, or copy the Secret and set hccmSecret.namespace to %s" $.Release.Namespace $namespace . $namespace $.Release.Namespace) }}
{{- end }}
{{- if include "robotlb.text" $envs.HCLOUD_NETWORK }}
{{- fail "the network is given by hccmSecret.name and envs.HCLOUD_NETWORK; keep one, or name the Secret in token.existingSecret to take only its token" }}
{{- end }}
{{- end }}
{{- if and .Values.replaceHCCM (include "robotlb.text" $envs.ROBOTLB_REPLACE_HCCM) }}
{{- fail "replaceHCCM and envs.ROBOTLB_REPLACE_HCCM set the same variable; keep one" }}
{{- end }}

{{- if and (include "robotlb.hasPolicy" .) (include "robotlb.text" $envs.ROBOTLB_POLICY_FILE) }}
{{- fail "the policy is given by policy and envs.ROBOTLB_POLICY_FILE; keep one" }}
{{- end }}

{{- if and (gt (include "robotlb.replicas" . | int) 1) (not (include "robotlb.elects" .)) }}
{{- fail "without leader election every replica would change the same balancers; run one replica or remove envs.ROBOTLB_LEADER_ELECT" }}
{{- end }}

{{- if and .Values.metrics.serviceMonitor.enabled (include "robotlb.metricsPort" .) (not .Values.metrics.service.enabled) }}
{{- fail "metrics.serviceMonitor has no Service to scrape; set metrics.service.enabled to true" }}
{{- end }}

{{- if and (eq (.Values.dnsPolicy | default "") "None") (not (.Values.dnsConfig | default dict).nameservers) }}
{{- fail "dnsPolicy None leaves the Pod without a resolver; set dnsConfig.nameservers" }}
{{- end }}
