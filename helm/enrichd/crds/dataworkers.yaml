# Generated from core/enrichd/resources by `python -m enrichd_operator.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dataworkers.enrichd.dev
spec:
  group: enrichd.dev
  scope: Namespaced
  names:
    kind: DataWorker
    plural: dataworkers
    singular: dataworker
    shortNames:
    - dw
    categories:
    - enrichd
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Replicas
      type: integer
      jsonPath: .status.replicas
    - name: Backlog
      type: integer
      jsonPath: .status.backlog
    - name: Done
      type: integer
      jsonPath: .status.done
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Scaling
      type: string
      jsonPath: .status.conditions[?(@.type=="ScalingActive")].reason
      priority: 1
    - name: Uses
      type: string
      jsonPath: .spec.uses
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Runs a worker on each element that it handles, with as many replicas as the backlog needs.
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
              uses:
                minLength: 1
                type: string
                description: A built-in worker's name, an `enrichd.workers` entry point, or `module:Class`.
              code:
                minLength: 1
                type: string
                description: Python that defines one Worker class.
              image:
                minLength: 1
                type: string
                description: 'Your own image, with enrichd installed. Default: the chart''s.'
              config:
                description: The worker's settings. `${VAR}` reads the environment.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              handles:
                description: Which elements the worker receives. Each key given replaces the class's own.
                properties:
                  kinds:
                    description: The kinds of element.
                    items:
                      enum:
                      - file
                      - entity
                      - relationship
                      type: string
                    type: array
                  mimeTypes:
                    description: Types such as `image/*`. A worker that names any waits for the file's type.
                    items:
                      type: string
                    type: array
                  paths:
                    description: Globs over the whole path, such as `/photos/**`.
                    items:
                      type: string
                    type: array
                  dtypes:
                    description: Derived files of these dtypes. A preview reaches only workers that name it.
                    items:
                      type: string
                    type: array
                  concepts:
                    description: Concepts such as `document` or `person`.
                    items:
                      type: string
                    type: array
                  origin:
                    description: Whether to take originals, derived files or both.
                    enum:
                    - Original
                    - Derived
                    - Any
                    type: string
                  properties:
                    type: array
                    items:
                      type: string
                    description: Fire when one of these properties changes or goes, and not on content.
                  actions:
                    description: Add `deleted` to hear of deletions. Such tasks write no outputs.
                    items:
                      enum:
                      - created
                      - updated
                      - deleted
                      type: string
                    type: array
                type: object
              pipe:
                pattern: ^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$
                type: string
                description: Take this pipe's messages, instead of changes.
              scaling:
                properties:
                  minReplicas:
                    default: 0
                    description: The fewest replicas. At 0, an idle worker sleeps.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  maxReplicas:
                    default: 10
                    description: The most replicas.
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
                    default: 120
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
                description: How the number of replicas follows the work.
              replicas:
                maximum: 10000
                minimum: 0
                type: integer
                description: A fixed number of replicas, which turns `scaling` off. An HPA or KEDA can then set
                  it through `/scale`.
              concurrency:
                maximum: 1024
                minimum: 1
                type: integer
                description: Tasks that one replica runs at once, each in a process.
              timeoutSeconds:
                exclusiveMinimum: true
                maximum: 604800
                type: number
                description: 'The time limit of one task. Default: the class''s own.'
                minimum: 0
              maxAttempts:
                default: 3
                description: Attempts before a task fails.
                maximum: 100
                minimum: 1
                type: integer
              backfill:
                default: Missing
                description: 'Which existing elements a new revision receives: those it has not seen, also those
                  done with another config, code or version, or none.'
                enum:
                - Missing
                - Outdated
                - Never
                type: string
              suspend:
                default: false
                description: Stop the worker. Its tasks wait for it.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: Give either uses (a worker's name) or code (a Worker class), and not both.
              rule: has(self.uses) != has(self.code)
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
              selector:
                type: string
                description: The pods' label, for `/scale`.
              revision:
                type: string
                description: The revision that the spec asks for.
              registeredRevision:
                type: string
                description: The revision that takes the tasks.
              backlog:
                type: integer
                description: Unfinished tasks, running ones included.
              done:
                type: integer
                description: Tasks that are done.
              skipped:
                type: integer
                description: Tasks that the worker declined or no longer needs.
              failed:
                type: integer
                description: Tasks that failed. `enrichd failures` lists them.
            type: object
            description: What was found.
            default:
              observedGeneration: -1
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$')
          message: Use up to 63 lower-case letters, digits and '-', starting and ending with a letter or a digit.
        required:
        - spec
