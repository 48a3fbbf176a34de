# One release serves one namespace. Its objects are named after the release.

image:
  repository: enrichd
  tag: "" # Default: the chart's appVersion.
  pullPolicy: IfNotPresent

# Merged over every pod's template: node selectors, tolerations, pull secrets, annotations. Each component has a
# podTemplate of its own too. Containers merge by name; env, envFrom, volumes and volumeMounts are appended.
podTemplate: {}

auth:
  # A Secret with the keys admin-token, reader-token and worker-token.
  # Default: <release>-auth, made once in the cluster and kept, like the data, at uninstall.
  existingSecret: ""

service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  exposeMetrics: false # /metrics needs no token, and names your workers and batches.
  annotations: {} # Raise your controller's limit on the size of uploads here.

catalog: # Its container is named catalog.
  replicas: 1 # More than one needs both postgresql and s3.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  persistence: # Unused when both postgresql and s3 are set.
    size: 20Gi
    storageClass: "" # Default: the cluster's.
    existingClaim: ""
  disruptionBudget: # Made when there are several replicas.
    enabled: true
    maxUnavailable: 1
  podTemplate: {}

operator: # Its container is named operator.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  podTemplate: {}

workers: # For the pods of every DataWorker and GlobBatch. Their container is named worker.
  resources:
    requests: {cpu: 25m, memory: 128Mi}
    limits: {memory: 2Gi}
  podTemplate: {}

# The DataWorkers that come with the release: each name, with its spec. `uses` defaults to the name.
# Set one to false to leave it out, or add your own.
defaultWorkers:
  enabled: true
  scaling: {} # The default of each one's spec.scaling.
  specs:
    mime-type: true
    concept-mapper: true
    text-extractor: true
    language: true
    embedded-images: true
    image-metadata: true
    audio-metadata: true
    video-metadata: true
    thumbnail: true
    video-poster-frame: true

# CAF's input folder, read-only. It starts the glob-filter worker that serves POST /batches, and is the source of
# a GlobBatch that names none.
inputFolder:
  volume: {} # Such as persistentVolumeClaim: {claimName: archive}
  subPath: ""

models: # For audio-to-text, translate, entity-extractor, image-tags, image-match and groovy.
  image: # Built from the Dockerfile's `models` target.
    repository: "" # Default: image.repository.
    tag: "" # Default: image.tag with -models after it.
  # The model cache, such as a claim filled by `enrichd models pull`. Default: each pod downloads its own model.
  volume: {}
  readOnly: false
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 4Gi}

postgresql: # Default: SQLite on the catalog's volume.
  existingSecret: ""
  key: url # Its value is postgresql://user:password@host/database.

s3: # Default: the catalog's volume.
  url: "" # s3://bucket/prefix
  endpoint: "" # For a store other than AWS.
  region: ""
  # A Secret of AWS_* variables, such as AWS_ACCESS_KEY_ID. Without one, annotate the service account.
  existingSecret: ""

serviceAccount: # Of the catalog and the workers. It has no rights in the cluster.
  annotations: {}

nats:
  url: "" # Your own NATS with JetStream; several URLs take commas. Default: one pod in this release.
  auth: password # With your own NATS, also: creds, none.
  # For password: the keys catalog-password, worker-password and (unless url is set) reader-password.
  # For creds: catalog.creds and worker.creds. Default: <release>-nats, made once in the cluster.
  existingSecret: ""
  catalogUser: catalog
  workerUser: worker
  caSecret: "" # A Secret with ca.crt, for a tls:// URL.
  streamReplicas: 1
  streamMebibytes: 256 # The most memory that queued tasks may take.
  # The rest is for the release's own pod, whose container is named nats.
  image: "" # Such as nats:2.11-alpine. Default: the enrichd image, which holds nats-server.
  resources:
    requests: {cpu: 25m, memory: 64Mi}
    limits: {memory: 1Gi}
  podTemplate: {}

prometheus: # Where the operator sends the queries of scaling.prometheus.
  url: ""
  intervalSeconds: 5
  existingSecret: "" # Its key `authorization` holds the Authorization header's value.

monitoring:
  labels: {} # For the ServiceMonitor and the PrometheusRule, such as release: kube-prometheus-stack.
  serviceMonitor:
    enabled: false
    interval: 15s
  alerts:
    enabled: false
  dashboard: # A ConfigMap for Grafana's sidecar.
    enabled: false
    labels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: true
  # NetworkPolicy peers, beside the release's own pods.
  apiFrom: [] # Default: anyone, as the API needs a token.
  metricsFrom: [] # Default: anyone. With apiFrom set, name your Prometheus here, or it cannot scrape the catalog.
  natsFrom: [] # Default: nobody. Add the readers of your pipes.

crds:
  # A hook applies this version's CRDs before each install and upgrade, with a ClusterRole that lasts as long as
  # it does. Turn it off if someone else applies crds/, or if another release runs a newer version.
  upgrade: true
