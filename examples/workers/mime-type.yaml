# Every file passes through this worker first, so one replica stays awake.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: mime-type}
spec:
  uses: mime-type
  scaling: {minReplicas: 1}
