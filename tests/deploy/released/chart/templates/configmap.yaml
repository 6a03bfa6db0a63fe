apiVersion: v1
kind: ConfigMap
metadata: {{- include "whyqueued.metadata" . | nindent 2 }}
data:
  config.yaml: | {{- include "whyqueued.config" . | nindent 4 }}
