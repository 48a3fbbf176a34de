"""A real Prometheus that scrapes an install, and the queries of the chart's dashboard."""

import json

import urllib3
import yaml

from support.cluster import CHART
from support.processes import Process, eventually


def dashboard_queries(namespace):
    panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    return [query.replace("$namespace", namespace).replace("$__rate_interval", "10m") for query in queries]


class Prometheus(Process):
    """Listens where pods can reach it, and scrapes the chart's Services through the API server."""

    def __init__(self, cluster, namespace, port):
        self.url = f"http://{cluster.host}:{port}"
        self.paths = {
            service: f"/api/v1/namespaces/{namespace}/services/{service}/proxy/metrics"
            for service in ("enrichd:http", "enrichd-operator:metrics", "enrichd-worker:metrics")
        }
        target = {"targets": [cluster.address], "labels": {"namespace": namespace}}
        jobs = [
            {"job_name": service.partition(":")[0], "metrics_path": path, "static_configs": [target]}
            for service, path in self.paths.items()
        ]
        config = cluster.folder / "prometheus.yaml"
        config.write_text(yaml.safe_dump({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
        command = [
            "prometheus",
            f"--config.file={config}",
            f"--storage.tsdb.path={cluster.folder / 'prometheus'}",
            f"--web.listen-address={cluster.host}:{port}",
        ]
        super().__init__(command, cluster.folder / "prometheus.log")

    def start(self):
        super().start()
        eventually(self._is_ready)
        return self

    def query(self, query):
        answer = urllib3.request("GET", f"{self.url}/api/v1/query", fields={"query": query}).json()
        assert answer["status"] == "success", answer
        return [float(series["value"][1]) for series in answer["data"]["result"]]

    def _is_ready(self):
        assert self.running, self.log.read_text()
        try:
            return urllib3.request("GET", f"{self.url}/-/ready", retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False
