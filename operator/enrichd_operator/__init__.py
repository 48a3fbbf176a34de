"""The Kubernetes operator: turns DataWorkers and GlobBatches into Deployments and scales them."""
