# Values for the prometheus-adapter chart, which serve the backlog to hpa.yaml.
rules:
  external:
    - seriesQuery: enrichd_worker_backlog{namespace!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
      # Each catalog replica reports the same backlog, so take the highest and not the sum.
      metricsQuery: max by (worker) (<<.Series>>{<<.LabelMatchers>>})
