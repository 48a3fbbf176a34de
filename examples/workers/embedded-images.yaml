# The pictures in documents, leaving out icons.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: embedded-images}
spec:
  uses: embedded-images
  config: {minSize: 64}
