{{- define "whyqueued.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-whyqueued") (contains "whyqueued" .Release.Name) -}}
{{- $name | trunc 46 | trimSuffix "-" -}}
{{- end }}

{{- define "whyqueued.metadata" -}}
name: {{ include "whyqueued.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "whyqueued.labels" . | nindent 2 }}
{{- end }}

{{- define "whyqueued.labels" -}}
app.kubernetes.io/name: whyqueued
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "whyqueued.redisLabels" -}}
app.kubernetes.io/name: whyqueued-redis
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "whyqueued.podSecurity" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
fsGroup: 65532
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "whyqueued.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "whyqueued.config" -}}
{{- $external := .Values.redis.external }}
{{- $bundledUrl := printf "redis://%s-redis:6379/0" (include "whyqueued.name" .) }}
{{- $redis := dict "url" ($external.url | default $bundledUrl) }}
{{- if or (not $external.url) $external.password }}
{{- $_ := set $redis "password" (dict "env" "REDIS_PASSWORD") }}
{{- end }}
{{- if $external.caSecretName }}
{{- if not (hasPrefix "rediss://" $external.url) }}
{{- fail "redis.external.caSecretName needs a redis.external.url that starts with rediss://" }}
{{- end }}
{{- $_ := set $redis "ca_file" "/etc/whyqueued-redis/ca.crt" }}
{{- end }}
{{- $managed := dict "slack" (dict "host" "0.0.0.0" "port" 3000) "redis" $redis }}
{{- mergeOverwrite (deepCopy .Values.config) $managed | toYaml }}
{{- end }}
