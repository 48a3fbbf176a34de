# An H.264 copy of each video, at 720p or less.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: video-mp4-encoder}
spec:
  uses: video-mp4-encoder
  config: {size: 1280, crf: 23}
  resources: {requests: {cpu: "1", memory: 1Gi}}
