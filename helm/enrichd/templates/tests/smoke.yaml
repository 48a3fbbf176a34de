{{- define "enrichd.pod.test" -}}
spec:
  restartPolicy: Never
  containers:
    - name: test
      command: [python3, -c, {{ .Files.Get "files/smoke_test.py" | quote }}]
      env:
        {{- include "enrichd.clientVariables" (dict "root" . "key" "admin-token") | nindent 8 }}
      resources: {{ toJson .Values.operator.resources }}
{{- end }}
{{- $pod := include "enrichd.pod" (dict "root" . "component" "test" "layers" (list (include "enrichd.pod.test" . | fromYaml))) | fromYaml }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "enrichd.metadata" (dict "root" . "component" "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- toYaml $pod.spec | nindent 2 }}
