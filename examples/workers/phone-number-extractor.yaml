# Numbers without a + prefix are read as British.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: phone-number-extractor}
spec:
  uses: phone-number-extractor
  config: {region: GB}
