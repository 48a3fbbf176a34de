{{- define "enrichd.pod.operator" -}}
spec:
  serviceAccountName: {{ .Release.Name }}-operator
  automountServiceAccountToken: true
  containers:
    - name: operator
      command: [enrichd, operator]
      ports:
        - {name: metrics, containerPort: 9090}
      env:
        {{- include "enrichd.clientVariables" (dict "root" . "key" "admin-token") | nindent 8 }}
        {{- with .Values.prometheus.existingSecret }}
        {{- include "enrichd.secretVariable" (list "ENRICHD_PROMETHEUS_AUTHORIZATION" . "authorization") | nindent 8 }}
        {{- end }}
        # Each $ is escaped, or Kubernetes would expand the workers' $(NAME) here.
        - name: ENRICHD_OPERATOR
          value: {{ include "enrichd.operator.settings" . | fromYaml | toJson | replace "$" "\\u0024" | quote }}
      resources: {{ toJson .Values.operator.resources }}
      {{- include "enrichd.probes" (list "metrics" "/healthz" "/healthz") | nindent 6 }}
{{- end }}
{{- $self := dict "root" . "component" "operator" }}
{{- $layers := list (include "enrichd.pod.operator" . | fromYaml) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "enrichd.metadata" $self | nindent 2 }}
spec:
  # Two operators would undo each other's work. Workers go on while there is none.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "enrichd.selector" $self | nindent 6 }}
  template:
    {{- include "enrichd.pod" (dict "root" . "component" "operator" "layers" $layers "podTemplate" .Values.operator.podTemplate) | nindent 4 }}
