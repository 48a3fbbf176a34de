# Keeps replicas warm while uploads arrive: one for each two uploads a second.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata:
  name: upload-thumbnails
spec:
  uses: thumbnail
  handles: {paths: ["/uploads/**"]}
  scaling:
    maxReplicas: 20
    prometheus:
      query: sum(rate(enrichd_http_requests_total{method="PUT", route=~"/files.*"}[1m])) or vector(0)
      target: 2
