{{/*
A pod's template, fit for the `restricted` Pod Security level. Takes root, component and layers: parts of a
template, which are laid over it in order. The user's podTemplate values come last.
*/}}
{{- define "enrichd.pod" -}}
{{- $pod := include "enrichd.pod.base" . | fromYaml }}
{{- range concat .layers (list .root.Values.podTemplate (.podTemplate | default dict)) }}
{{- include "enrichd.overlay" (list $pod (deepCopy .)) }}
{{- end }}
{{- toYaml $pod }}
{{- end }}

{{- define "enrichd.pod.base" -}}
metadata:
  labels:
    {{- include "enrichd.selector" . | nindent 4 }}
spec:
  automountServiceAccountToken: false
  # Otherwise the release's Services would set ENRICHD_* variables.
  enableServiceLinks: false
  # The sandbox is then process 1, which reaps orphans, and SIGTERM ends a process that is still starting.
  shareProcessNamespace: true
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: {{ .component }}
      image: {{ printf "%s:%s" .root.Values.image.repository (include "enrichd.tag" .root) | quote }}
      imagePullPolicy: {{ .root.Values.image.pullPolicy }}
      env:
        - {name: ENRICHD_NAMESPACE, value: {{ .root.Release.Namespace | quote }}}
        - {name: HOME, value: /tmp}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: tmp, emptyDir: {}}
{{- end }}

{{/* Lays the second mapping of a list over the first, in place. Null removes a key. */}}
{{- define "enrichd.overlay" -}}
{{- $base := index . 0 }}
{{- range $key, $value := index . 1 }}
  {{- $old := get $base $key }}
  {{- if kindIs "invalid" $value }}
    {{- $_ := unset $base $key }}
  {{- else if and (kindIs "map" $value) (kindIs "map" $old) }}
    {{- include "enrichd.overlay" (list $old $value) }}
  {{- else if and $old (eq $key "containers") }}
    {{- range $container := $value }}
      {{- if eq $container.name (first $old).name }}
        {{- include "enrichd.overlay" (list (first $old) $container) }}
      {{- else }}
        {{- $_ := set $base $key (append (get $base $key) $container) }}
      {{- end }}
    {{- end }}
  {{- else if and $old (has $key (list "env" "envFrom" "volumes" "volumeMounts")) }}
    {{- $_ := set $base $key (concat $old $value) }}
  {{- else }}
    {{- $_ := set $base $key $value }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The layer that connects the catalog or a worker to NATS and S3. Takes root and component. */}}
{{- define "enrichd.pod.stores" -}}
{{- $root := .root }}
{{- $nats := .root.Values.nats }}
{{- $secret := include "enrichd.natsSecret" .root }}
{{- $files := or $nats.caSecret (eq $nats.auth "creds") }}
spec:
  serviceAccountName: {{ .root.Release.Name | quote }}
  containers:
    - name: {{ .component }}
      env:
        - name: ENRICHD_NATS_URL
          value: {{ $nats.url | default (printf "nats://%s-nats.%s.svc:4222" $root.Release.Name $root.Release.Namespace) | quote }}
        {{- if eq $nats.auth "password" }}
        - {name: ENRICHD_NATS_USER, value: {{ get $nats (printf "%sUser" .component) | quote }}}
        {{- include "enrichd.secretVariable" (list "ENRICHD_NATS_PASSWORD" $secret (printf "%s-password" .component)) | nindent 8 }}
        {{- else if eq $nats.auth "creds" }}
        - {name: ENRICHD_NATS_CREDS, value: /etc/nats/user.creds}
        {{- end }}
        {{- if $nats.caSecret }}
        - {name: ENRICHD_NATS_CA, value: /etc/nats/ca.crt}
        {{- end }}
        {{- with $root.Values.s3 }}
        {{- if .url }}
        - {name: ENRICHD_BLOBS_URL, value: {{ .url | quote }}}
        {{- end }}
        {{- if .region }}
        - {name: AWS_REGION, value: {{ .region | quote }}}
        {{- end }}
        {{- if .endpoint }}
        - {name: AWS_ENDPOINT, value: {{ .endpoint | quote }}}
        - {name: AWS_ALLOW_HTTP, value: {{ hasPrefix "http://" .endpoint | quote }}}
        {{- end }}
        {{- end }}
      {{- with $root.Values.s3.existingSecret }}
      envFrom:
        - secretRef: {name: {{ . | quote }}}
      {{- end }}
  {{- if $files }}
      volumeMounts:
        - {name: nats, mountPath: /etc/nats, readOnly: true}
  volumes:
    - name: nats
      projected:
        sources:
          {{- if eq $nats.auth "creds" }}
          - secret: {name: {{ $secret | quote }}, items: [{key: {{ .component }}.creds, path: user.creds}]}
          {{- end }}
          {{- with $nats.caSecret }}
          - secret: {name: {{ . | quote }}, items: [{key: ca.crt, path: ca.crt}]}
          {{- end }}
  {{- end }}
{{- end }}
