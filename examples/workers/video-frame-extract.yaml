# A frame every five seconds, which the image workers take further.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: video-frame-extract}
spec:
  uses: video-frame-extract
  config: {framesPerSecond: 0.2}
