{{- if (.Values.networkPolicy).enabled }}
{{- $policy := .Values.networkPolicy }}
{{- if and .Values.ingress.host (not $policy.ingressFrom) }}
{{- fail "the NetworkPolicy would shut Slack out: name your ingress controller in networkPolicy.ingressFrom" }}
{{- end }}
{{- if and (.Values.serviceMonitor).enabled (not $policy.ingressFrom) }}
{{- fail "the NetworkPolicy would shut Prometheus out: name it in networkPolicy.ingressFrom" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "whyqueued.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "whyqueued.labels" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- with $policy.ingressFrom }}
  ingress:
    - ports: [{port: http}]
      from: {{- toYaml . | nindent 8 }}
  {{- end }}
  {{- with $policy.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if not $.Values.redis.external.url }}
    - to:
        - podSelector:
            matchLabels: {{- include "whyqueued.redisLabels" $ | nindent 14 }}
    {{- end }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
