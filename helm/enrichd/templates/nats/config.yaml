{{- define "enrichd.nats.conf" -}}
{{- $stream := printf "enrichd-%s" .Release.Namespace -}}
{{- /* Newer servers may put a domain and an account before the stream's name. */ -}}
{{- $acks := printf `"$JS.ACK.%s.>", "$JS.ACK.*.*.%s.>"` $stream $stream -}}
port: 4222
http_port: 8222

# Tasks are kept in memory only. The catalog fills the queue again whenever it is lost.
jetstream {
  store_dir: /tmp/nats
  max_memory_store: {{ mul .Values.nats.streamMebibytes 1024 1024 }}
  max_file_store: 1048576
}

authorization {
  users: [
    {user: {{ .Values.nats.catalogUser | quote }}, password: $CATALOG_PASSWORD}
    {
      user: {{ .Values.nats.workerUser | quote }}, password: $WORKER_PASSWORD
      permissions {
        publish: ["$JS.API.CONSUMER.MSG.NEXT.{{ $stream }}.*", {{ $acks }}]
        subscribe: ["_INBOX_worker.>"]
      }
    }
    # For your own readers of pipes and of the live feed.
    {
      user: reader, password: $READER_PASSWORD
      permissions {
        publish: ["$JS.API.CONSUMER.MSG.NEXT.{{ $stream }}.*", "$JS.API.CONSUMER.INFO.{{ $stream }}.*", {{ $acks }}]
        subscribe: ["_INBOX.>", "enrichd.{{ .Release.Namespace }}.changes.>"]
      }
    }
  ]
}
{{- end }}
{{- if not .Values.nats.url }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "enrichd.metadata" (dict "root" . "component" "nats") | nindent 2 }}
data:
  nats.conf: |
    {{- include "enrichd.nats.conf" . | nindent 4 }}
{{- end }}
