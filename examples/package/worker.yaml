apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata:
  name: reading-time
spec:
  uses: reading-time
  config:
    wordsPerMinute: 180
