apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata:
  name: summarise
spec:
  image: registry.example.com/summarise:1
  uses: summarise:Summarise
  # Each key of the Secret becomes a variable, so the API key is in no manifest.
  envFrom:
    - secretRef: {name: summarise}
  config:
    url: ${SUMMARY_URL}
    model: ${SUMMARY_MODEL}
    apiKey: ${SUMMARY_API_KEY}
  scaling:
    maxReplicas: 3
