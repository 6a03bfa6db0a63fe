apiVersion: v1
kind: Service
metadata: {{- include "whyqueued.metadata" . | nindent 2 }}
spec:
  selector: {{- include "whyqueued.labels" . | nindent 4 }}
  ports:
    - {name: http, port: 3000, targetPort: http}
