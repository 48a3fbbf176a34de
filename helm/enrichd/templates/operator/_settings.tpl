{{/* What the operator is told: above all, the template from which it makes each worker's pod. */}}
{{- define "enrichd.operator.settings" -}}
{{- $stores := include "enrichd.pod.stores" (dict "root" . "component" "worker") | fromYaml }}
{{- $layers := list $stores (include "enrichd.pod.worker" . | fromYaml) }}
podTemplate:
  {{- include "enrichd.pod" (dict "root" . "component" "worker" "layers" $layers "podTemplate" .Values.workers.podTemplate) | nindent 2 }}
modelsPodTemplate:
  {{- include "enrichd.pod.models" . | nindent 2 }}
{{- with .Values.inputFolder }}
{{- if .volume }}
inputFolder: {volume: {{ toJson .volume }}, subPath: {{ .subPath | quote }}}
inputFolderPath: {{ include "enrichd.inputFolder" $ | quote }}
{{- end }}
{{- end }}
prometheusUrl: {{ .Values.prometheus.url | quote }}
prometheusSeconds: {{ .Values.prometheus.intervalSeconds }}
{{- end }}

{{/* It sets no fsGroup, with which the kubelet would change the owner of the files in a batch's source. */}}
{{- define "enrichd.pod.worker" -}}
spec:
  containers:
    - name: worker
      command: [enrichd, worker]
      ports:
        - {name: metrics, containerPort: 9090}
      env:
        {{- include "enrichd.clientVariables" (dict "root" . "key" "worker-token") | nindent 8 }}
      resources: {{ toJson .Values.workers.resources }}
      {{- include "enrichd.probes" (list "metrics" "/readyz" "/healthz") | nindent 6 }}
{{- end }}

{{- define "enrichd.pod.models" -}}
{{- $models := .Values.models }}
{{- $tag := $models.image.tag | default (printf "%s-models" (include "enrichd.tag" .)) | toString }}
spec:
  {{- if and $models.volume (not $models.readOnly) }}
  securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
  {{- end }}
  containers:
    - name: worker
      image: {{ printf "%s:%s" ($models.image.repository | default .Values.image.repository) $tag | quote }}
      env:
        - {name: ENRICHD_MODELS, value: /models}
      resources: {{ toJson $models.resources }}
      volumeMounts:
        - {name: models, mountPath: /models, readOnly: {{ $models.readOnly }}}
  volumes:
    - {{ merge (dict "name" "models") ($models.volume | default (dict "emptyDir" dict)) | toJson }}
{{- end }}
