# Duration, codec, title and author of each audio file.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: audio-metadata}
spec:
  uses: audio-metadata
