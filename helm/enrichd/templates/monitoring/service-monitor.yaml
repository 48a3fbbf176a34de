{{- if .Values.monitoring.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "enrichd.metadata" (dict "root" . "name" .Release.Name "labels" .Values.monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "enrichd.selector" (dict "root" .) | nindent 6 }}
  endpoints:
    {{- range list "http" "metrics" }}
    - {port: {{ . }}, path: /metrics, interval: {{ $.Values.monitoring.serviceMonitor.interval }}}
    {{- end }}
{{- end }}
