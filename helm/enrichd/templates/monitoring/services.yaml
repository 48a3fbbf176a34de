{{- /* Headless, and only so that Prometheus finds these pods. */}}
{{- range list "operator" "worker" }}
{{- $self := dict "root" $ "component" . }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "enrichd.metadata" $self | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "enrichd.selector" $self | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
{{- end }}
