# Each video's sound, as a file that the audio workers take further.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: video-audio-extract}
spec:
  uses: video-audio-extract
