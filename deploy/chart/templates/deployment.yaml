{{- range $key, $_ := include "whyqueued.labels" . | fromYaml }}
{{- if hasKey ($.Values.podLabels | default dict) $key }}{{ fail (printf "the chart sets podLabels.%s itself: remove it" $key) }}{{ end }}
{{- end }}
{{- if hasKey .Values.podAnnotations "checksum/config" }}{{ fail "the chart sets podAnnotations.checksum/config itself: remove it" }}{{ end }}
{{- /* The server reads these again by itself; any other change needs a restart. */}}
{{- $needsRestart := omit (include "whyqueued.config" . | fromYaml) "access" "pools" "owner_labels" "workload_types" "order_warning" "admission" }}
{{- $annotations := dict "checksum/config" (toYaml $needsRestart | sha256sum) }}
{{- if not (.Values.serviceMonitor).enabled }}
{{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "3000") }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "whyqueued.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "whyqueued.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "whyqueued.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations: {{- mergeOverwrite $annotations .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "whyqueued.serviceAccount" . | quote }}
      {{- /* A ServiceAccount made elsewhere may have this off. */}}
      automountServiceAccountToken: true
      securityContext: {{- include "whyqueued.podSecurity" . | nindent 8 }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}{{ toYaml . | nindent 8 }}{{ else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "whyqueued.labels" . | nindent 14 }}
        {{- end }}
      containers:
        - name: whyqueued
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/whyqueued/config.yaml]
          env:
            - {name: WHYQUEUED_CONFIG, value: /etc/whyqueued/config.yaml}
            {{- with include "whyqueued.proxyEnv" . }}{{ trim . | nindent 12 }}{{ end }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          envFrom:
            - secretRef:
                name: {{ .Values.secretName | quote }}
            {{- with .Values.extraEnvFrom }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: http, containerPort: 3000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "whyqueued.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/whyqueued, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.redis.external.caSecretName }}
            - {name: redis-ca, mountPath: /etc/whyqueued-redis, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "whyqueued.name" . }}
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
        {{- with .Values.redis.external.caSecretName }}
        - name: redis-ca
          secret:
            secretName: {{ . | quote }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
