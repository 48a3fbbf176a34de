# Text, title, author and page count, with more time for very long documents.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: text-extractor}
spec:
  uses: text-extractor
  config: {attachments: true}
  timeoutSeconds: 900
