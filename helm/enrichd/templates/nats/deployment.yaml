{{- define "enrichd.pod.nats" -}}
metadata:
  annotations:
    enrichd.dev/config: {{ include "enrichd.nats.conf" . | sha256sum | trunc 12 | quote }}
spec:
  containers:
    - name: nats
      {{- with .Values.nats.image }}
      image: {{ . | quote }}
      {{- end }}
      command: [nats-server, --config, /etc/nats/nats.conf]
      ports:
        - {name: nats, containerPort: 4222}
        - {name: monitor, containerPort: 8222}
      env:
        # NATS parses a variable's value as configuration, so each password is put in quotes.
        {{- range list "catalog" "worker" "reader" }}
        {{- include "enrichd.secretVariable" (list (upper .) (include "enrichd.natsSecret" $) (printf "%s-password" .)) | nindent 8 }}
        - {name: {{ upper . }}_PASSWORD, value: "'$({{ upper . }})'"}
        {{- end }}
      resources: {{ toJson .Values.nats.resources }}
      {{- include "enrichd.probes" (list "monitor" "/healthz" "/healthz") | nindent 6 }}
      volumeMounts:
        - {name: config, mountPath: /etc/nats, readOnly: true}
  volumes:
    - {name: config, configMap: {name: {{ .Release.Name }}-nats}}
{{- end }}
{{- if not .Values.nats.url }}
{{- $self := dict "root" . "component" "nats" }}
{{- $layers := list (include "enrichd.pod.nats" . | fromYaml) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "enrichd.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "enrichd.selector" $self | nindent 6 }}
  template:
    {{- include "enrichd.pod" (dict "root" . "component" "nats" "layers" $layers "podTemplate" .Values.nats.podTemplate) | nindent 4 }}
{{- end }}
