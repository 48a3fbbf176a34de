# Names a language only when it is nearly certain.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: language}
spec:
  uses: language
  config: {minConfidence: 0.8}
