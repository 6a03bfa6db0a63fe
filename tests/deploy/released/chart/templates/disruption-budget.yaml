apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "whyqueued.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "whyqueued.labels" . | nindent 6 }}
