# Tells another system of each new PDF.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: webhook}
spec:
  uses: webhook
  handles: {mimeTypes: [application/pdf], origin: Original, actions: [created]}
  config:
    url: https://hooks.example.com/documents
    body: {path: "{{ element.path }}", size: "{{ element.size }}"}
