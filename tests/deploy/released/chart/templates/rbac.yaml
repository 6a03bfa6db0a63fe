{{- $role := printf "%s:%s" .Release.Namespace (include "whyqueued.name" .) -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "whyqueued.metadata" . | nindent 2 }}
  annotations: {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role | quote }}
  labels: {{- include "whyqueued.labels" . | nindent 4 }}
rules:
{{ .Files.Get "rules.yaml" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role | quote }}
  labels: {{- include "whyqueued.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "whyqueued.name" . }}
    namespace: {{ .Release.Namespace | quote }}
