# Names pictures that resemble those in a folder, such as /references/Golden Gate.jpg.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: image-match}
spec:
  uses: image-match
  config: {references: /references, dtype: landmark}
  resources: {requests: {memory: 1Gi}}
