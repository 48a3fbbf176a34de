{{- $self := dict "root" . "component" "catalog" "name" .Release.Name }}
apiVersion: v1
kind: Service
metadata:
  {{- include "enrichd.metadata" $self | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "enrichd.selector" $self | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
