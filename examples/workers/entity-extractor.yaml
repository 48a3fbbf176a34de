# People, organisations and places, resolved at once to entities.
apiVersion: enrichd.dev/v1alpha1
kind: DataWorker
metadata: {name: entity-extractor}
spec:
  uses: entity-extractor
  config: {resolve: true, minScore: 0.8}
  resources: {requests: {memory: 1Gi}}
