# Up to three labels for each original picture.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: image-tags}
spec:
  uses: image-tags
  config: {maxTags: 3}
  handles: {origin: Original}
  resources: {requests: {memory: 1Gi}}
