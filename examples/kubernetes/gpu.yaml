apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata:
  name: captions
spec:
  image: example.com/captions:1.0
  uses: captions:Captioner
  timeoutSeconds: 1800
  scaling: {maxReplicas: 4, drainSeconds: 600, idleSeconds: 900}
  envFrom:
    - secretRef: {name: captions}
  resources:
    requests: {cpu: "2", memory: 8Gi}
    limits: {memory: 16Gi, nvidia.com/gpu: 1}
  podTemplate:
    spec:
      runtimeClassName: nvidia
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: worker
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - {name: shared-memory, emptyDir: {medium: Memory}}
