{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "enrichd.metadata" (dict "root" $ "component" "catalog" "name" $.Release.Name) | nindent 2 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ .host | quote }}], secretName: {{ .tlsSecret | quote }}}
  {{- end }}
  rules:
    - host: {{ .host | quote }}
      http:
        paths:
          {{- $backend := dict "service" (dict "name" $.Release.Name "port" (dict "name" "http")) | toJson }}
          {{- if .exposeMetrics }}
          - {path: /, pathType: Prefix, backend: {{ $backend }}}
          {{- else }}
          {{- /* An Ingress cannot refuse a path, so it names all the others. */}}
          - {path: /, pathType: Exact, backend: {{ $backend }}}
          {{- /* ingress-nginx refuses a dot in the other two types. */}}
          - {path: /openapi.json, pathType: ImplementationSpecific, backend: {{ $backend }}}
          {{- range list "batches" "blobs" "console" "contents" "derived" "elements" "erasures" "files" "folders"
                "healthz" "mentions" "notifications" "openapi" "readyz" "reprocess" "search" "storage" "summary"
                "tasks" "work" "workers" }}
          - {path: /{{ . }}, pathType: Prefix, backend: {{ $backend }}}
          {{- end }}
          {{- end }}
{{- end }}
{{- end }}
