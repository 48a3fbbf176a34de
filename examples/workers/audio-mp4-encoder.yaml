# An AAC copy of each audio file, for browsers.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: audio-mp4-encoder}
spec:
  uses: audio-mp4-encoder
  config: {audioKilobits: 128}
