{{- define "enrichd.pod.setup" -}}
spec:
  restartPolicy: Never
  serviceAccountName: {{ .root.Release.Name }}-setup
  automountServiceAccountToken: true
  containers:
    - name: setup
      command: [python3, -m, enrichd_operator.setup]
      args:
        {{- if .root.Values.crds.upgrade }}
        - --crds
        {{- end }}
        {{- range $name, $keys := .secrets }}
        {{- concat (list "--secret" $name) $keys | toYaml | nindent 8 }}
        {{- end }}
      resources: {{ toJson .root.Values.operator.resources }}
{{- end }}

{{- define "enrichd.hook" -}}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: {{ . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- $secrets := dict }}
{{- if not .Values.auth.existingSecret }}
{{- $_ := set $secrets (include "enrichd.authSecret" .) (list "admin-token" "reader-token" "worker-token") }}
{{- end }}
{{- if not (or .Values.nats.url .Values.nats.existingSecret) }}
{{- $_ := set $secrets (include "enrichd.natsSecret" .) (list "catalog-password" "worker-password" "reader-password") }}
{{- end }}
{{- if or $secrets .Values.crds.upgrade }}
{{- $metadata := include "enrichd.metadata" (dict "root" . "component" "setup") | nindent 2 }}
{{- $account := dict "kind" "ServiceAccount" "name" (printf "%s-setup" .Release.Name) "namespace" .Release.Namespace }}
{{- $layers := list (include "enrichd.pod.setup" (dict "root" . "secrets" $secrets) | fromYaml) }}
apiVersion: batch/v1
kind: Job
metadata: {{- $metadata }}
  {{- include "enrichd.hook" 2 | nindent 2 }}
spec:
  backoffLimit: 3
  template:
    {{- include "enrichd.pod" (dict "root" . "component" "setup" "layers" $layers) | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- $metadata }}
  {{- include "enrichd.hook" 0 | nindent 2 }}
{{- with $secrets }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $metadata }}
  {{- include "enrichd.hook" 0 | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, patch], resourceNames: {{ keys . | sortAlpha | toJson }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $metadata }}
  {{- include "enrichd.hook" 1 | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account.name }}}
subjects: [{{ toJson $account }}]
{{- end }}
{{- if .Values.crds.upgrade }}
{{- $name := printf "%s:%s" .Release.Namespace $account.name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name | quote }}
  {{- include "enrichd.hook" 0 | nindent 2 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [dataworkers.enrichd.dev, globbatches.enrichd.dev]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name | quote }}
  {{- include "enrichd.hook" 1 | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name | quote }}}
subjects: [{{ toJson $account }}]
{{- end }}
{{- end }}
