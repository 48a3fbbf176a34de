# An English version of each text.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: translate}
spec:
  uses: translate
  config: {to: en}
