{{- if not .Values.redis.external.url }}
{{- $name := print (include "whyqueued.name" .) "-redis" }}
{{- $redis := .Values.redis.bundled -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "whyqueued.redisLabels" . | nindent 4 }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels: {{- include "whyqueued.redisLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "whyqueued.redisLabels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      securityContext: {{- include "whyqueued.podSecurity" . | nindent 8 }}
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      {{- with $redis.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      containers:
        - name: redis
          image: {{ $redis.image | quote }}
          command: [redis-server]
          {{- /* An accepted ticket must be on disk, and must never be evicted to make room. */}}
          args:
            - --requirepass
            - $(REDIS_PASSWORD)
            - --appendonly
            - "yes"
            - --appendfsync
            - always
            - --maxmemory-policy
            - noeviction
          workingDir: /data
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.secretName | quote }}
                  key: REDIS_PASSWORD
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
          readinessProbe:
            tcpSocket: {port: redis}
          resources: {{- toYaml $redis.resources | nindent 12 }}
          securityContext: {{- include "whyqueued.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $redis.storageClassName }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ $redis.storage | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "whyqueued.redisLabels" . | nindent 4 }}
spec:
  selector: {{- include "whyqueued.redisLabels" . | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "whyqueued.redisLabels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "whyqueued.redisLabels" . | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "whyqueued.labels" . | nindent 14 }}
{{- end }}
