{{- define "enrichd.pod.catalog" -}}
{{- $auth := include "enrichd.authSecret" . }}
spec:
  securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
  {{- if gt (int .Values.catalog.replicas) 1 }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "enrichd.selector" (dict "root" . "component" "catalog") | nindent 10 }}
  {{- end }}
  containers:
    - name: catalog
      command: [enrichd, serve]
      ports:
        - {name: http, containerPort: 8080}
      env:
        # A folder inside the volume, which the catalog owns and can close to others.
        - {name: ENRICHD_DATA, value: /data/catalog}
        - {name: ENRICHD_NATS_REPLICAS, value: {{ .Values.nats.streamReplicas | quote }}}
        - {name: ENRICHD_NATS_MAX_BYTES, value: {{ mul .Values.nats.streamMebibytes 1024 1024 | quote }}}
        {{- include "enrichd.secretVariable" (list "ENRICHD_TOKEN" $auth "admin-token") | nindent 8 }}
        {{- include "enrichd.secretVariable" (list "ENRICHD_READER_TOKEN" $auth "reader-token") | nindent 8 }}
        {{- include "enrichd.secretVariable" (list "ENRICHD_WORKER_TOKEN" $auth "worker-token") | nindent 8 }}
        {{- with .Values.postgresql.existingSecret }}
        {{- include "enrichd.secretVariable" (list "ENRICHD_DATABASE_URL" . $.Values.postgresql.key) | nindent 8 }}
        {{- end }}
        {{- if .Values.inputFolder.volume }}
        - {name: CAF_GLOB_WORKER_BINARY_DATA_INPUT_FOLDER, value: {{ include "enrichd.inputFolder" . | quote }}}
        {{- end }}
      resources: {{ toJson .Values.catalog.resources }}
      {{- include "enrichd.probes" (list "http" "/readyz" "/healthz") | nindent 6 }}
      volumeMounts:
        - {name: data, mountPath: /data}
  volumes:
    - name: data
      {{- if include "enrichd.stateless" . }}
      emptyDir: {}
      {{- else }}
      persistentVolumeClaim:
        claimName: {{ .Values.catalog.persistence.existingClaim | default (printf "%s-data" .Release.Name) | quote }}
      {{- end }}
{{- end }}
{{- $self := dict "root" . "component" "catalog" }}
{{- $layers := list (include "enrichd.pod.stores" $self | fromYaml) (include "enrichd.pod.catalog" . | fromYaml) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "enrichd.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .Values.catalog.replicas }}
  strategy:
    type: {{ if include "enrichd.stateless" . }}RollingUpdate{{ else }}Recreate{{ end }}
  selector:
    matchLabels:
      {{- include "enrichd.selector" $self | nindent 6 }}
  template:
    {{- include "enrichd.pod" (dict "root" . "component" "catalog" "layers" $layers "podTemplate" .Values.catalog.podTemplate) | nindent 4 }}
