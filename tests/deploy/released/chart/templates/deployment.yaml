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
      annotations:
        {{- /* The server reads `pools` again by itself; any other change needs a restart. */}}
        checksum/config: {{ omit (include "whyqueued.config" . | fromYaml) "pools" | toYaml | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "3000"
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "whyqueued.name" . }}
      securityContext: {{- include "whyqueued.podSecurity" . | nindent 8 }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "whyqueued.labels" . | nindent 14 }}
      containers:
        - name: whyqueued
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/whyqueued/config.yaml]
          envFrom:
            - secretRef:
                name: {{ .Values.secretName | quote }}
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
