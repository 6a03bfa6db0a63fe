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

{{- define "whyqueued.serviceAccount" -}}
{{- $account := .Values.serviceAccount }}
{{- if not (or (dig "create" true $account) $account.name) }}
{{- fail "serviceAccount.create is false, so give serviceAccount.name" }}
{{- end }}
{{- $account.name | default (include "whyqueued.name" .) }}
{{- end }}

{{- /*
`helm upgrade --reuse-values` from chart 0.1 brings that chart's defaults in place of ours, so any
value added since may be absent. For a security context, absent otherwise means set to null.
*/}}
{{- define "whyqueued.hasOldDefaults" -}}
{{- if not (and (hasKey .Values "extraEnvFrom") (hasKey .Values "podLabels")) }}true{{ end }}
{{- end }}

{{- define "whyqueued.podSecurity" -}}
{{- $old := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "fsGroup" 65532 "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- include "whyqueued.securityContext" (list . $old .Values.podSecurityContext) }}
{{- end }}

{{- define "whyqueued.containerSecurity" -}}
{{- $old := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
{{- include "whyqueued.securityContext" (list . $old .Values.securityContext) }}
{{- end }}

{{- define "whyqueued.securityContext" -}}
{{- $context := ternary (dict) (index . 1) (empty (include "whyqueued.hasOldDefaults" (first .))) }}
{{- range $key, $value := last . }}
{{- $_ := set $context $key $value }}
{{- if kindIs "invalid" $value }}{{ $_ := unset $context $key }}{{ end }}
{{- end }}
{{- toYaml $context }}
{{- end }}

{{- define "whyqueued.proxyEnv" -}}
{{- $proxy := .Values.proxy | default dict }}
{{- if or $proxy.httpsProxy $proxy.httpProxy }}
{{- $direct := list $proxy.noProxy "localhost,127.0.0.1,.svc,.cluster.local" | compact | join "," }}
{{- range $name, $value := dict "HTTPS_PROXY" $proxy.httpsProxy "HTTP_PROXY" $proxy.httpProxy "NO_PROXY" $direct }}
{{- if $value }}
{{- range $.Values.extraEnv }}
{{- if eq (upper .name) $name }}{{ fail (printf "extraEnv sets %s, and so does proxy: keep one" .name) }}{{ end }}
{{- end }}
- {name: {{ $name }}, value: {{ $value | quote }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "whyqueued.config" -}}
{{- $external := .Values.redis.external }}
{{- $bundledUrl := printf "redis://%s-redis:6379/0" (include "whyqueued.name" .) }}
{{- $redis := dict "url" ($external.url | default $bundledUrl) }}
{{- if or (not $external.url) $external.password }}
{{- $_ := set $redis "password" (dict "env" "REDIS_PASSWORD") }}
{{- end }}
{{- if $external.sentinelPassword }}
{{- if not (contains "+sentinel://" $external.url) }}
{{- fail "redis.external.sentinelPassword needs a redis.external.url that starts with redis+sentinel://" }}
{{- end }}
{{- $_ := set $redis "sentinel_password" (dict "env" "REDIS_SENTINEL_PASSWORD") }}
{{- end }}
{{- if $external.caSecretName }}
{{- if not (hasPrefix "rediss" $external.url) }}
{{- fail "redis.external.caSecretName needs a redis.external.url that starts with rediss://" }}
{{- end }}
{{- $_ := set $redis "ca_file" "/etc/whyqueued-redis/ca.crt" }}
{{- end }}
{{- $config := deepCopy .Values.config }}
{{- range $section, $managed := dict "slack" (dict "host" "0.0.0.0" "port" 3000) "redis" $redis }}
{{- $given := get $config $section | default dict }}
{{- range $key, $value := $managed }}
{{- if and (get $given $key) (ne (toString (get $given $key)) (toString $value)) }}
{{- $instead := ternary ", and use redis.external" "" (eq $section "redis") }}
{{- fail (printf "the chart sets config.%s.%s itself: remove it%s" $section $key $instead) }}
{{- end }}
{{- $_ := set $given $key $value }}
{{- end }}
{{- $_ := set $config $section $given }}
{{- end }}
{{- toYaml $config }}
{{- end }}
