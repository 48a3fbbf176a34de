{{- define "enrichd.selector" -}}
app.kubernetes.io/name: enrichd
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* An object's name, namespace and labels. Takes root and component, and perhaps name and labels. */}}
{{- define "enrichd.metadata" -}}
name: {{ .name | default (printf "%s-%s" .root.Release.Name .component) | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "enrichd.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
  {{- with .labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "enrichd.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion | toString }}
{{- end }}

{{- define "enrichd.authSecret" -}}
{{ .Values.auth.existingSecret | default (printf "%s-auth" .Release.Name) }}
{{- end }}

{{- define "enrichd.natsSecret" -}}
{{ .Values.nats.existingSecret | default (printf "%s-nats" .Release.Name) }}
{{- end }}

{{/* Whether the catalog keeps nothing on a volume of its own. */}}
{{- define "enrichd.stateless" -}}
{{ if and .Values.postgresql.existingSecret .Values.s3.url }}true{{ end }}
{{- end }}

{{- define "enrichd.inputFolder" -}}
{{ printf "/input/%s" .Values.inputFolder.subPath | clean }}
{{- end }}

{{/* A variable from a Secret. Takes a list: the variable, the Secret and the key. */}}
{{- define "enrichd.secretVariable" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 | quote }}}
{{- end }}

{{/* How a pod reaches the catalog. Takes root and the token's key. */}}
{{- define "enrichd.clientVariables" -}}
- name: ENRICHD_URL
  value: http://{{ .root.Release.Name }}.{{ .root.Release.Namespace }}.svc:{{ .root.Values.service.port }}
{{ include "enrichd.secretVariable" (list "ENRICHD_TOKEN" (include "enrichd.authSecret" .root) .key) }}
{{- end }}

{{/* Takes a list: the port, the path that says ready, and the path that says alive. */}}
{{- define "enrichd.probes" -}}
startupProbe:
  httpGet: {port: {{ index . 0 }}, path: {{ index . 2 }}}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 900
readinessProbe:
  httpGet: {port: {{ index . 0 }}, path: {{ index . 1 }}}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 5
livenessProbe:
  httpGet: {port: {{ index . 0 }}, path: {{ index . 2 }}}
  periodSeconds: 15
  timeoutSeconds: 10
  failureThreshold: 6
{{- end }}
