{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $ours := list (dict "podSelector" (dict "matchLabels" (include "enrichd.selector" (dict "root" $) | fromYaml))) }}
{{- $rules := dict
      "catalog" (dict "port" 8080 "from" (and .apiFrom (concat $ours .apiFrom .metricsFrom)))
      "operator" (dict "port" 9090 "from" .metricsFrom)
      "worker" (dict "port" 9090 "from" .metricsFrom) }}
{{- if not $.Values.nats.url }}
{{- $_ := set $rules "nats" (dict "port" 4222 "from" (concat $ours .natsFrom)) }}
{{- end }}
{{- range $component, $rule := $rules }}
{{- $self := dict "root" $ "component" $component }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "enrichd.metadata" $self | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "enrichd.selector" $self | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ $rule.port }}, protocol: TCP}]
      {{- with $rule.from }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
