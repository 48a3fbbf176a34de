apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata:
  name: mp4
spec:
  uses: video-mp4-encoder
  replicas: 0 # Turns enrichd's own scaling off. KEDA then writes this field.
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: mp4
spec:
  scaleTargetRef: {apiVersion: enrichd.dev/v1alpha1, kind: DataWorker, name: mp4}
  minReplicaCount: 0
  maxReplicaCount: 10
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        query: max(enrichd_worker_backlog{namespace="files", worker="mp4"})
        threshold: "2"
        ignoreNullValues: "false" # A backlog that is unknown is not an empty one.
