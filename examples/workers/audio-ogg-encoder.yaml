# An Opus copy of each audio file, for browsers.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: audio-ogg-encoder}
spec:
  uses: audio-ogg-encoder
  config: {audioKilobits: 96}
