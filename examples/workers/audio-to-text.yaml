# A transcript of each audio file. Add video-audio-extract for videos.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: audio-to-text}
spec:
  uses: audio-to-text
  config: {model: openai/whisper-small}
  resources: {requests: {cpu: "1", memory: 2Gi}}
