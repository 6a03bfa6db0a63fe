{{- if (.Values.prometheusRule).enabled }}
{{- /* The labels that the Prometheus Operator gives to a ServiceMonitor's targets. */}}
{{- $ours := printf "job=%q, namespace=%q" (include "whyqueued.name" .) .Release.Namespace }}
{{- if not (.Values.serviceMonitor).enabled }}
{{- fail "prometheusRule.enabled needs serviceMonitor.enabled, whose labels the rules select by" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "whyqueued.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: whyqueued
      rules:
        - alert: WhyqueuedDown
          expr: 'absent(up{ {{- $ours -}} } == 1)'
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: No whyqueued replica can be scraped, so commands may go unanswered.
        - alert: WhyqueuedSweepLate
          expr: 'min(whyqueued_last_sweep_age_seconds{ {{- $ours -}} }) > {{ .Values.prometheusRule.sweepLateAfterSeconds | default 600 | int }}'
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: No sweep has finished lately, so auto-posts have stopped. Check Redis.
        - alert: WhyqueuedClusterStale
          expr: 'max by (cluster) (whyqueued_cluster_current{ {{- $ours -}} }) == 0'
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: No replica can read the cluster {{ "{{ $labels.cluster }}" }}, so answers about it are stale.
        - alert: WhyqueuedRequestsFailing
          expr: >-
            sum(rate(whyqueued_requests_total{ {{- $ours }}, outcome=~"failed|busy"}[15m]))
            / sum(rate(whyqueued_requests_total{ {{- $ours -}} }[15m])) > 0.1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Over a tenth of commands and clicks fail or are turned away.
{{- end }}
