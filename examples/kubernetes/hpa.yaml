apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata:
  name: ocr
spec:
  uses: image-ocr
  replicas: 1 # Turns enrichd's own scaling off. The HPA then writes this field.
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: ocr
spec:
  scaleTargetRef: {apiVersion: enrichd.dev/v1alpha1, kind: DataWorker, name: ocr}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: External
      external:
        metric:
          name: enrichd_worker_backlog
          selector:
            matchLabels: {worker: ocr}
        target: {type: AverageValue, averageValue: "5"}
