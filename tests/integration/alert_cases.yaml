# For `promtool test rules`. Each case has a series that must fire, and its healthy neighbours that must not.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: parts that are down
    interval: 1m
    input_series:
      - {series: 'enrichd_operator_catalog_up{namespace="files"}', values: 1x10 0x10 stale}
      - {series: 'enrichd_operator_catalog_up{namespace="other"}', values: 0x40}
      - {series: 'enrichd_queue_up{namespace="files"}', values: 1 0 0 1x7 0x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: EnrichdCatalogDown, exp_alerts: []}
      - {eval_time: 9m, alertname: EnrichdQueueDown, exp_alerts: []}
      - {eval_time: 20m, alertname: EnrichdOperatorDown, exp_alerts: []}
      - eval_time: 20m
        alertname: EnrichdCatalogDown
        exp_alerts:
          - exp_labels: {namespace: files, severity: critical}
            exp_annotations: {summary: "The catalog does not answer. Check its pod, its volume and its database."}
      - eval_time: 20m
        alertname: EnrichdQueueDown
        exp_alerts:
          - exp_labels: {namespace: files, severity: critical}
            exp_annotations: {summary: "The catalog cannot reach NATS. Tasks are safe, but none is delivered."}
      - eval_time: 30m
        alertname: EnrichdOperatorDown
        exp_alerts:
          - exp_labels: {namespace: files, severity: critical}
            exp_annotations: {summary: "The operator is not being scraped. While it is down, no worker wakes or scales."}

  - name: workers in trouble
    interval: 1m
    input_series:
      - {series: 'enrichd_resource_stalled{namespace="files", kind="DataWorker", name="broken"}', values: 1x70}
      - {series: 'enrichd_resource_stalled{namespace="files", kind="DataWorker", name="busy"}', values: 0x70}
      - {series: 'enrichd_worker_oldest_task_seconds{namespace="files", worker="stuck"}', values: 0+60x70}
      - {series: 'enrichd_worker_oldest_task_seconds{namespace="files", worker="busy"}', values: 0+60x70}
      - {series: 'enrichd_worker_oldest_task_seconds{namespace="files", worker="paused"}', values: 0+60x70}
      - {series: 'enrichd_worker_suspended{namespace="files", worker="paused"}', values: 1x70}
      - {series: 'enrichd_task_outcomes_total{namespace="files", worker="stuck", outcome="done"}', values: 5x70}
      - {series: 'enrichd_task_outcomes_total{namespace="files", worker="busy", outcome="done"}', values: 0+100x70}
      - {series: 'enrichd_task_outcomes_total{namespace="files", worker="busy", outcome="failed"}', values: 0+2x70}
      - {series: 'enrichd_task_outcomes_total{namespace="files", worker="flaky", outcome="done"}', values: 0+2x70}
      - {series: 'enrichd_task_outcomes_total{namespace="files", worker="flaky", outcome="failed"}', values: 0+2x70}
    alert_rule_test:
      - eval_time: 15m
        alertname: EnrichdResourceStalled
        exp_alerts:
          - exp_labels: {namespace: files, kind: DataWorker, name: broken, severity: warning}
            exp_annotations: {summary: DataWorker broken cannot go on unaided. kubectl describe says why.}
      - eval_time: 70m
        alertname: EnrichdWorkerStuck
        exp_alerts:
          - exp_labels: {namespace: files, worker: stuck, severity: warning}
            exp_annotations: {summary: "stuck has work, and has ended no task for an hour."}
      - eval_time: 30m
        alertname: EnrichdTasksFailing
        exp_alerts:
          - exp_labels: {namespace: files, worker: flaky, severity: warning}
            exp_annotations: {summary: More than a fifth of the tasks of flaky fail. enrichd failures lists the reasons.}

  - name: server errors
    interval: 1m
    input_series:
      - {series: 'enrichd_http_requests_total{namespace="files", status="404"}', values: 0+600x40}
      - {series: 'enrichd_http_requests_total{namespace="files", status="503"}', values: 0x20 0+60x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: EnrichdApiErrors, exp_alerts: []}
      - eval_time: 40m
        alertname: EnrichdApiErrors
        exp_alerts:
          - exp_labels: {namespace: files, severity: warning}
            exp_annotations: {summary: The catalog keeps answering with server errors. Check its log and its free space.}
