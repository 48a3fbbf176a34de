{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "enrichd.metadata" (dict "root" . "component" "dashboard" "labels" .Values.monitoring.dashboard.labels) | nindent 2 }}
data:
  enrichd.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
