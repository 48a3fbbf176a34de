# Duration, size, rotation, place, time and device of each video.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: video-metadata}
spec:
  uses: video-metadata
