{{- $env := include "robotlb.env" . | fromJson }}
{{- $replicas := include "robotlb.replicas" . | int }}
{{- $tokenSecret := include "robotlb.tokenSecret" . }}
{{- $hasPolicy := include "robotlb.hasPolicy" . }}
{{- $healthPort := include "robotlb.healthPort" . }}
{{- $metricsPort := include "robotlb.metricsPort" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "robotlb.metadata" (dict "root" . "name" (include "robotlb.fullname" .)) | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  {{- with .Values.strategy }}
  strategy:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "robotlb.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "robotlb.selectorLabels" . | fromYaml) (.Values.podLabels | default dict) (include "robotlb.labels" . | fromYaml) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "robotlb.serviceAccountName" . }}
      # A Service named robotlb-metrics would add ROBOTLB_METRICS_* variables that look like settings.
      enableServiceLinks: false
      # robotlb takes up to 30 s to finish its work, and then hands over the Lease.
      terminationGracePeriodSeconds: 45
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: robotlb
          image: {{ include "robotlb.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/local/bin/robotlb]
          args: [run]
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            {{- if not $env.ROBOTLB_LEADER_ELECTION_NAMESPACE }}
            - name: ROBOTLB_LEADER_ELECTION_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- end }}
            {{- with include "robotlb.hccmSecret" . }}
            # A cluster without a private network has no such key.
            - name: HCLOUD_NETWORK
              valueFrom:
                secretKeyRef:
                  name: {{ quote . }}
                  key: network
                  optional: true
            {{- end }}
            {{- range $name, $value := $env }}
            - name: {{ $name | quote }}
              value: {{ $value | quote }}
            {{- end }}
          {{- with .Values.existingSecrets }}
          envFrom:
            {{- range . }}
            - secretRef:
                name: {{ quote . }}
            {{- end }}
          {{- end }}
          {{- if or $metricsPort $healthPort }}
          ports:
            {{- with $metricsPort }}
            - name: metrics
              containerPort: {{ . }}
            {{- end }}
            {{- with $healthPort }}
            - name: health
              containerPort: {{ . }}
            {{- end }}
          {{- end }}
          {{- if $healthPort }}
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
          {{- end }}
          {{- /* Not in values.yaml, where Helm would merge it into a saved limit that may be lower. */}}
          resources:
            {{- .Values.resources | default (dict "requests" (dict "cpu" "10m" "memory" "64Mi")) | toYaml | nindent 12 }}
          {{- with .Values.securityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- if or $tokenSecret $hasPolicy .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if $tokenSecret }}
            - name: token
              mountPath: {{ dir $env.ROBOTLB_HCLOUD_TOKEN_FILE }}
              readOnly: true
            {{- end }}
            {{- if $hasPolicy }}
            # The whole directory, because the kubelet never refreshes a subPath mount.
            - name: robotlb-policy
              mountPath: {{ dir $env.ROBOTLB_POLICY_FILE }}
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or $tokenSecret $hasPolicy .Values.extraVolumes }}
      volumes:
        {{- if $tokenSecret }}
        - name: token
          secret:
            secretName: {{ quote $tokenSecret }}
            items:
              - key: {{ quote .Values.token.key }}
                path: {{ base $env.ROBOTLB_HCLOUD_TOKEN_FILE }}
        {{- end }}
        {{- if $hasPolicy }}
        - name: robotlb-policy
          configMap:
            name: {{ include "robotlb.fullname" . }}-policy
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
      {{- if and (gt $replicas 1) (not .Values.topologySpreadConstraints) }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "robotlb.selectorLabels" . | nindent 14 }}
          {{- if semverCompare ">=1.27.0-0" .Capabilities.KubeVersion.Version }}
          # Otherwise the old Pods count during an upgrade, and the new ones can end up on one node.
          matchLabelKeys: [pod-template-hash]
          {{- end }}
      {{- end }}
      {{- range $field, $value := pick .Values "affinity" "dnsConfig" "dnsPolicy" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" "topologySpreadConstraints" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
