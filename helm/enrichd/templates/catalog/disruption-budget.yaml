{{- /* With one replica, a budget would either allow everything or block every node drain. */}}
{{- if and .Values.catalog.disruptionBudget.enabled (gt (int .Values.catalog.replicas) 1) }}
{{- $self := dict "root" . "component" "catalog" }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "enrichd.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.catalog.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "enrichd.selector" $self | nindent 6 }}
{{- end }}
