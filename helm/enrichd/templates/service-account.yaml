apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "enrichd.metadata" (dict "root" . "name" .Release.Name) | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
