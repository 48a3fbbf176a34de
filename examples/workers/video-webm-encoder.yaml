# A VP9 copy of each video, at 720p or less.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: video-webm-encoder}
spec:
  uses: video-webm-encoder
  config: {size: 1280, crf: 33}
  resources: {requests: {cpu: "1", memory: 1Gi}}
