# Rules are tried in order, before the built-in ones.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: concept-mapper}
spec:
  uses: concept-mapper
  config:
    rules:
      - {mimeType: message/rfc822, concept: email}
      - {mimeType: "application/*spreadsheet*", concept: spreadsheet}
