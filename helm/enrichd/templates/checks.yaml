{{- if and (gt (int .Values.catalog.replicas) 1) (not (include "enrichd.stateless" .)) }}
{{- fail "Several catalog replicas cannot share SQLite or a volume. Set postgresql.existingSecret and s3.url, or catalog.replicas=1." }}
{{- end }}
{{- if and (not .Values.nats.url) (or (ne .Values.nats.auth "password") .Values.nats.caSecret (gt (int .Values.nats.streamReplicas) 1)) }}
{{- fail "nats.auth, nats.caSecret and nats.streamReplicas are for your own NATS. Set nats.url, or leave them as they were." }}
{{- end }}
{{- if and .Values.nats.url (ne .Values.nats.auth "none") (not .Values.nats.existingSecret) }}
{{- fail "Your own NATS needs its credentials. Set nats.existingSecret, or nats.auth=none." }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
{{- fail "The Ingress needs a host name. Set ingress.host." }}
{{- end }}
