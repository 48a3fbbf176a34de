# Generated from core/enrichd/resources by `python -m enrichd_operator.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: globbatches.enrichd.dev
spec:
  group: enrichd.dev
  scope: Namespaced
  names:
    kind: GlobBatch
    plural: globbatches
    singular: globbatch
    shortNames:
    - gb
    categories:
    - enrichd
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Complete
      type: string
      jsonPath: .status.conditions[?(@.type=="Complete")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Complete")].reason
    - name: Matched
      type: integer
      jsonPath: .status.matched
    - name: Ingested
      type: integer
      jsonPath: .status.ingested
    - name: Unchanged
      type: integer
      jsonPath: .status.unchanged
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Pending
      type: integer
      jsonPath: .status.pending
    - name: Missing
      type: integer
      jsonPath: .status.missing
      priority: 1
    - name: Skipped
      type: integer
      jsonPath: .status.skipped
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Complete")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Takes the files that match a pattern into the catalog, and reports when all their work has
          ended.
        properties:
          spec:
            properties:
              env:
                description: Environment variables, as in a container.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      minLength: 1
                      type: string
                    value:
                      type: string
                      description: Its value.
                    valueFrom:
                      type: object
                      description: Where its value comes from, as in a container, such as `secretKeyRef`.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                type: array
              envFrom:
                description: Secrets and ConfigMaps to read into the environment, as in a container.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              resources:
                description: Requests and limits, as in a container. They replace the chart's `workers.resources`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              podTemplate:
                description: Merged over the pod's template. Lists of named items merge by name, and the container
                  is named `worker`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              source:
                properties:
                  volume:
                    type: object
                    description: Any Kubernetes volume, without its name, such as `persistentVolumeClaim`. It is
                      mounted read-only.
                    x-kubernetes-preserve-unknown-fields: true
                  subPath:
                    type: string
                    description: A folder inside the volume, to read instead of all.
                  url:
                    pattern: ^s3://[^/]+
                    type: string
                    description: '`s3://bucket/prefix`. Give its `AWS_*` variables through `env` or `envFrom`.'
                  folder:
                    minLength: 1
                    type: string
                    description: 'On a laptop: a folder, relative to the manifest.'
                type: object
                x-kubernetes-validations:
                - message: Give exactly one of volume, url and folder.
                  rule: '[has(self.volume), has(self.url), has(self.folder)].exists_one(x, x)'
                description: 'Where the files are. Default: the folder in `CAF_GLOB_WORKER_BINARY_DATA_INPUT_FOLDER`,
                  which is the chart''s `inputFolder`.'
              batchDefinition:
                default: '**'
                description: A Java glob over paths in the source, such as `mail/**.eml`.
                minLength: 1
                type: string
              batchType:
                default: GlobPattern
                description: 'CAF''s batch type: `GlobPattern`.'
                type: string
              taskMessageType:
                default: DocumentMessage
                description: 'CAF''s message type: `DocumentMessage`.'
                type: string
              taskMessageParams:
                type: object
                description: CAF's `pi:`, `field:`, `newField:` and `cd:` parameters of each message.
                additionalProperties:
                  type: string
              targetPipe:
                pattern: ^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$
                type: string
                description: Also send each match to this pipe, as a TaskMessage.
              into:
                pattern: ^/
                type: string
                description: 'The catalog folder for the files. Default: `/` and the name.'
              interval:
                pattern: ^([0-9]+(\.[0-9]+)?[dhms])+$
                x-kubernetes-int-or-string: true
                description: 'Scan again this long after each scan: seconds, or such as `15m` or `1h30m`.'
              stableSeconds:
                maximum: 3600
                minimum: 0
                type: number
                description: 'How long a file must have rested before it is taken. Default: 1. Raise it for slow
                  uploads.'
              onMissing:
                default: Keep
                description: What happens to a file that has left the source. `Delete` acts only after a whole,
                  error-free scan of a source that is not empty.
                enum:
                - Keep
                - Delete
                type: string
              suspend:
                default: false
                description: Pause scanning. The scan resumes where it stopped.
                type: boolean
              scaling:
                properties:
                  minReplicas:
                    default: 0
                    description: The fewest replicas. At 0, an idle worker sleeps.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  maxReplicas:
                    default: 1
                    description: The most replicas. Raise it if several pods can mount the source.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  drainSeconds:
                    default: 30
                    description: Run enough replicas to finish the backlog in this time.
                    exclusiveMinimum: true
                    type: number
                    minimum: 0
                  idleSeconds:
                    default: 5
                    description: How long a replica must have been spare before it is removed.
                    minimum: 0
                    type: number
                  prometheus:
                    properties:
                      query:
                        description: A PromQL query. The values of its result are added up.
                        minLength: 1
                        type: string
                      target:
                        description: How much of the query's value one replica takes care of.
                        exclusiveMinimum: true
                        type: number
                        minimum: 0
                    required:
                    - query
                    - target
                    type: object
                    description: Also scale on a query to the chart's `prometheus.url`. The higher count wins.
                type: object
                x-kubernetes-validations:
                - message: minReplicas is above maxReplicas. Lower the one or raise the other.
                  rule: '!has(self.minReplicas) || self.minReplicas <= self.maxReplicas'
                default: {}
                description: How many replicas share a scan.
            type: object
            default: {}
            description: What is wanted.
          status:
            properties:
              observedGeneration:
                type: integer
                description: The generation that this describes.
              conditions:
                items:
                  properties:
                    type:
                      description: What the condition is about, such as `Ready`.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    message:
                      description: The cause, and the remedy if there is one.
                      type: string
                    observedGeneration:
                      description: The generation that it describes.
                      type: integer
                    lastTransitionTime:
                      description: When its status last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
                description: '`Ready` on a DataWorker, `Complete` and `Failed` on a GlobBatch, and `ScalingActive`.
                  `Reconciling`, `Stalled` and `Degraded` appear while they hold.'
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              replicas:
                type: integer
                description: Pods that exist.
              readyReplicas:
                type: integer
                description: Pods that can take tasks.
              desiredReplicas:
                type: integer
                description: Pods that the operator has asked for.
              matched:
                type: integer
                description: Files that the latest scan matched.
              ingested:
                type: integer
                description: Matches that were new or had changed.
              unchanged:
                type: integer
                description: Matches with the same size and time as before.
              missing:
                type: integer
                description: Files that have left the source.
              skipped:
                type: integer
                description: Entries passed over, such as links out of the source.
              failed:
                type: integer
                description: Entries that could not be read, and failed tasks.
              pending:
                type: integer
                description: Unfinished tasks that the batch caused.
              rescan:
                type: string
                description: The `enrichd.dev/rescan` annotation last acted on.
              startedAt:
                type: string
                description: When the latest scan started.
              finishedAt:
                type: string
                description: When its work ended.
            type: object
            description: What was found.
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$')
          message: Use up to 63 lower-case letters, digits and '-', starting and ending with a letter or a digit.
