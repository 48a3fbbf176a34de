"""The operator with 200 DataWorkers: the time to reconcile an edit, its writes when idle, and its memory.

It starts a control plane with no node. The operator, the catalog and NATS run as processes beside it, and the
benchmark registers each worker in place of its pod.
"""

import argparse
import json
import statistics
import time

import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.operator_cluster import namespace, seconds_until
from enrichd.runtime.http_link import HttpLink
from enrichd.wire.tasks import Registration
from support.cluster import CHART, ROOT, Namespace, resource, until
from support.fleet import ADMIN_TOKEN, ENRICHD, WORKER_TOKEN, Fleet
from support.processes import Process, free_port

WRITABLE = {"dataworkers", "globbatches", "deployments", "events"}


def operator(bench: Namespace, fleet: Fleet) -> Process:
    """With the settings that the chart would give it."""
    rendered = bench.helm("template", "enrichd", CHART, "--show-only=templates/operator/deployment.yaml")
    variables = yaml.safe_load(rendered)["spec"]["template"]["spec"]["containers"][0]["env"]
    settings = json.loads(next(each["value"] for each in variables if each["name"] == "ENRICHD_OPERATOR"))
    port = free_port()
    environment = {
        "ENRICHD_OPERATOR": json.dumps(settings | {"metricsHost": "127.0.0.1", "metricsPort": port}),
        "ENRICHD_NAMESPACE": bench.name,
        "ENRICHD_URL": fleet.url,
        "ENRICHD_TOKEN": ADMIN_TOKEN,
    }
    return Process([ENRICHD, "operator"], fleet.folder / "operator.log", environment, port=port)


def writes(bench: Namespace) -> int:
    """By the API server's own count, of anyone, to every kind that the operator can write."""
    lines = bench.cluster.request("GET", "metrics").data.decode().splitlines()
    counts = "\n".join(line for line in lines if line.startswith("apiserver_request_total"))
    return sum(
        int(sample.value)
        for family in text_string_to_metric_families(counts)
        for sample in family.samples
        if sample.labels["resource"] in WRITABLE and sample.labels["verb"] not in ("GET", "LIST", "WATCH")
    )


def settle(bench: Namespace) -> None:
    before = None
    while before != (before := writes(bench)):
        time.sleep(3)


def edit(bench: Namespace, name: str) -> float:
    """Seconds from an edit until the new revision has its Deployment and the status says so."""
    began = time.monotonic()
    bench.patch("dataworkers", name, config={"size": 64})
    seconds = seconds_until(lambda: bench.condition(name, "Ready"), began)
    assert bench.replicas(name, "candidate") == 1
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="20 workers and 5 idle seconds, instead of 200 and 30"
    )
    count, idle_seconds = (20, 5) if parser.parse_args().quick else (200, 30)
    names = [f"worker-{number}" for number in range(count)]
    with namespace(__spec__.name, node=False) as bench, Fleet(bench.cluster.folder / "fleet") as fleet:
        bench.kubectl("apply", "--filename", ROOT / "crds")
        bench.kubectl("wait", "--for=condition=Established", "--filename", ROOT / "crds")
        bench.kubectl("create", "serviceaccount", "enrichd")
        process = psutil.Process(fleet.enter_context(operator(bench, fleet)).pid)
        bench.apply(
            *(resource("DataWorker", name, uses="thumbnail", scaling={"idleSeconds": 0}) for name in names)
        )
        until(lambda: len(fleet.client.workers.list()) == count)
        link = HttpLink(fleet.url, WORKER_TOKEN)
        for worker in fleet.client.workers.list():
            link.register(worker.name, Registration(worker.revision, {}))
        for name in names:
            bench.await_condition(name, "Ready")
        settle(bench)

        written, spent = writes(bench), sum(process.cpu_times()[:2])
        time.sleep(idle_seconds)
        written, spent = writes(bench) - written, sum(process.cpu_times()[:2]) - spent
        edits = [edit(bench, name) for name in names[:10]]
        megabytes = process.memory_info().rss / 1e6
    print(f"| With {count} DataWorkers | Measured | Target |\n|---|---|---|")
    print(f"| One edit reconciled, median of 10 | {statistics.median(edits):.2f} s | 1 s |")
    print(f"| One edit reconciled, longest of 10 | {max(edits):.2f} s | 1 s |")
    print(f"| Writes to the API server in {idle_seconds} idle seconds | {written} | 0 |")
    print(f"| The operator's share of a core when idle | {spent / idle_seconds:.0%} | |")
    print(f"| The operator's memory at the end | {megabytes:.0f} MB | 200 MB |")


if __name__ == "__main__":
    main()
