groups:
  - name: enrichd
    rules:
      - alert: EnrichdOperatorDown
        expr: absent(enrichd_operator_catalog_up{namespace="$namespace"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The operator is not being scraped. While it is down, no worker wakes or scales.
      - alert: EnrichdCatalogDown
        expr: max by (namespace) (enrichd_operator_catalog_up{namespace="$namespace"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The catalog does not answer. Check its pod, its volume and its database.
      - alert: EnrichdQueueDown
        expr: max by (namespace) (enrichd_queue_up{namespace="$namespace"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The catalog cannot reach NATS. Tasks are safe, but none is delivered.
      - alert: EnrichdResourceStalled
        expr: max by (namespace, kind, name) (enrichd_resource_stalled{namespace="$namespace"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} cannot go on unaided. kubectl describe says why."
      - alert: EnrichdWorkerStuck
        # A large batch makes old tasks too, so the worker must also have ended none.
        expr: |
          max by (namespace, worker) (enrichd_worker_oldest_task_seconds{namespace="$namespace"}) > 3600
          unless sum by (namespace, worker) (increase(enrichd_task_outcomes_total{namespace="$namespace"}[1h])) > 0
          unless max by (namespace, worker) (enrichd_worker_suspended{namespace="$namespace"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.worker }} has work, and has ended no task for an hour."
      - alert: EnrichdTasksFailing
        expr: |
          sum by (namespace, worker) (increase(enrichd_task_outcomes_total{namespace="$namespace", outcome="failed"}[15m])) > 10
          > 0.2 * sum by (namespace, worker) (increase(enrichd_task_outcomes_total{namespace="$namespace"}[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "More than a fifth of the tasks of {{ $labels.worker }} fail. enrichd failures lists the reasons."
      - alert: EnrichdApiErrors
        expr: sum by (namespace) (rate(enrichd_http_requests_total{namespace="$namespace", status=~"5.."}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The catalog keeps answering with server errors. Check its log and its free space.
