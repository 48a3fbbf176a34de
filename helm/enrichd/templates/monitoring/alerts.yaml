{{- if .Values.monitoring.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "enrichd.metadata" (dict "root" . "name" .Release.Name "labels" .Values.monitoring.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "$namespace" .Release.Namespace | nindent 2 }}
{{- end }}
