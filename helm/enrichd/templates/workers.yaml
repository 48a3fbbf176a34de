{{- $specs := dict }}
{{- if .Values.defaultWorkers.enabled }}
{{- $specs = deepCopy .Values.defaultWorkers.specs }}
{{- end }}
{{- if .Values.inputFolder.volume }}
{{- $root := include "enrichd.inputFolder" . }}
{{- $container := dict "name" "worker"
      "env" (list (dict "name" "CAF_GLOB_WORKER_BINARY_DATA_INPUT_FOLDER" "value" $root))
      "volumeMounts" (list (dict "name" "input" "mountPath" "/input" "readOnly" true)) }}
{{- $pod := dict "containers" (list $container) "volumes" (list (merge (dict "name" "input") .Values.inputFolder.volume)) }}
{{- $scanner := dict "config" (dict "root" $root) "scaling" (dict "maxReplicas" 1) "podTemplate" (dict "spec" $pod) }}
{{- with get .Values.defaultWorkers.specs "glob-filter" }}
{{- include "enrichd.overlay" (list $scanner (kindIs "map" . | ternary . dict)) }}
{{- end }}
{{- $_ := set $specs "glob-filter" $scanner }}
{{- end }}
{{- range $name, $given := $specs }}
{{- if or $given (kindIs "map" $given) }}
{{- $given = kindIs "map" $given | ternary $given dict }}
{{- $spec := hasKey $given "code" | ternary dict (dict "uses" $name) }}
{{- with $.Values.defaultWorkers.scaling }}
{{- $_ := set $spec "scaling" (deepCopy .) }}
{{- end }}
{{- include "enrichd.overlay" (list $spec $given) }}
---
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata:
  {{- include "enrichd.metadata" (dict "root" $ "name" $name) | nindent 2 }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
