# Size, turn, date, device and place, for originals only.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: image-metadata}
spec:
  uses: image-metadata
  handles: {origin: Original}
