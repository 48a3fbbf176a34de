{{- if not .Values.nats.url }}
{{- $self := dict "root" . "component" "nats" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "enrichd.metadata" $self | nindent 2 }}
spec:
  selector:
    {{- include "enrichd.selector" $self | nindent 4 }}
  ports:
    - {name: nats, port: 4222, targetPort: nats}
{{- end }}
