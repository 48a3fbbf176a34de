# One upright picture from the middle of each video.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: video-poster-frame}
spec:
  uses: video-poster-frame
  config: {position: 0.5, size: 640}
