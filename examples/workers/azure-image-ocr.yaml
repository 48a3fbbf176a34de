# Sends pictures to Azure. The variables come from the Secret on a cluster, and from the shell on a laptop.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: azure-image-ocr}
spec:
  uses: azure-image-ocr
  config:
    endpoint: ${AZURE_VISION_ENDPOINT}
    key: ${AZURE_VISION_KEY}
  envFrom:
    - secretRef: {name: azure-vision}
