# Larger thumbnails than the default 256 pixels.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: thumbnail}
spec:
  uses: thumbnail
  config: {size: 512, quality: 85}
