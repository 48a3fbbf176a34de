"""Replicas follow the backlog, a query or an HPA, and hold while their figures are unknown."""

import time
from pathlib import Path

import pytest

from support import media
from support.cluster import example, inline_worker, run, until
from support.docs import block
from support.monitoring import dashboard_queries


def upload(files, folder, count):
    return [
        files.client.files.put(f"/{folder}/{number}.bin", bytes([0, number])).oid for number in range(count)
    ]


def holds(condition, seconds=2):
    """Whether it stays true for some ten of the operator's passes."""
    deadline = time.monotonic() + seconds
    while condition():
        if time.monotonic() > deadline:
            return True
        time.sleep(0.2)
    return False


def test_an_idle_worker_sleeps_and_a_file_wakes_it(files, workers, prometheus):
    workers(inline_worker("sleeper", scaling={"idleSeconds": 1}))
    files.await_sleep("sleeper")
    assert files.condition("sleeper", "Ready")["status"] == "True"
    assert until(lambda: prometheus.query('enrichd_worker_backlog{worker="sleeper"}')) == [0]

    files.client.files.put("/sleeper/a.bin", b"\0")

    assert files.await_property("/sleeper/a.bin", "seenBy").startswith("enrichd-worker-sleeper-")
    files.await_sleep("sleeper")


def test_a_burst_scales_in_one_step_and_long_tasks_outlast_a_scale_down_and_an_update(files, workers, gate):
    oids = upload(files, "burst", 8)

    # Its backfill queues them all at once, however slow the uploads were.
    workers(gate.worker("burst", scaling={"minReplicas": 1, "maxReplicas": 3, "drainSeconds": 0.5}))

    until(lambda: len(gate.started) == 3)
    assert [message[:11] for message in files.events("burst", "Scaled")] == ["From 1 to 3"]
    busy = {pod["metadata"]["name"] for pod in files.pods("burst")}

    def stopping():
        return {
            pod["metadata"]["name"] for pod in files.pods("burst") if "deletionTimestamp" in pod["metadata"]
        }

    files.patch("dataworkers", "burst", scaling={"maxReplicas": 1})
    until(lambda: len(stopping()) == 2)
    files.patch("dataworkers", "burst", env=[{"name": "VERSION", "value": "2"}])
    until(lambda: stopping() >= busy)
    gate.open()

    until(lambda: files.client.workers.get("burst").done == 8)
    assert sorted(gate.started) == sorted(oids)
    until(lambda: len(files.pods("burst")) == 1 and not files.pods("burst", "enrichd.dev/candidate"))


@pytest.fixture
def adapter(files, prometheus):
    certificate = run(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
        *("-subj", "/CN=adapter", "-keyout", "-", "-out", "-"),
    )
    rule = example("prometheus-adapter-values.yaml")[0]["rules"]["external"][0]["metricsQuery"]
    settings = {"certificate": certificate, "rule": rule, "prometheus": prometheus.url}
    service = {"selector": {"app": "adapter"}, "ports": [{"port": 443, "targetPort": 8443}]}
    metadata, name = {"name": "adapter"}, "v1beta1.external.metrics.k8s.io"
    files.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": settings},
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
    )
    script = Path(__file__).with_name("metrics_adapter.py").read_text()
    files.script_pod("adapter", script, volumes=[{"name": "adapter", "secret": {"secretName": "adapter"}}])
    files.kubectl("wait", "--for=condition=Ready", "pod/adapter", "--timeout=180s")
    api = {
        "group": "external.metrics.k8s.io",
        "version": "v1beta1",
        "service": {"namespace": files.name, "name": "adapter"},
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    files.apply(
        {
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": name},
            "spec": api,
        }
    )
    yield
    files.kubectl("delete", "apiservice", name)  # Left behind, it would block the deletion of namespaces.
    files.kubectl("delete", "pod/adapter", "hpa/ocr", "--wait=false", "--ignore-not-found")


def test_the_clusters_hpa_scales_a_worker_through_its_scale_subresource(files, workers, gate, adapter):
    ocr, autoscaler = example("hpa.yaml")
    workers(gate.worker("ocr", replicas=ocr["spec"]["replicas"]))
    upload(files, "ocr", 9)

    files.apply(autoscaler)

    until(lambda: files.replicas("ocr") == 2)  # Nine tasks, at five for each replica.
    assert files.get("dataworkers", "ocr")["spec"]["replicas"] == 2
    assert files.condition("ocr", "ScalingActive")["reason"] == "FixedReplicas"


def test_kedas_example_has_a_query_that_finds_the_backlog_and_a_target_that_scales(
    files, workers, prometheus
):
    """KEDA itself is not here, so the test takes its two steps."""
    mp4, scaled = example("keda.yaml")
    target, (trigger,) = scaled["spec"]["scaleTargetRef"], scaled["spec"]["triggers"]
    workers(mp4)
    files.await_sleep("mp4")

    files.client.files.put("/keda/clip.mp4", media.video(files.cluster.folder / "clip.mp4"))
    until(lambda: prometheus.query(trigger["metadata"]["query"]) == [1])
    files.kubectl("scale", f"{target['kind']}/{target['name']}", "--replicas=1")

    until(lambda: prometheus.query(trigger["metadata"]["query"]) == [0])
    assert files.client.workers.get("mp4").done == 1


def test_prometheus_answers_the_queries_of_the_manual_and_the_example(files, workers):
    manifests = [block("docs/scaling.md", "scanner_pages_waiting").manifest, *example("promql.yaml")]

    workers(*manifests)

    for manifest in manifests:
        files.await_condition(manifest["metadata"]["name"], "ScalingActive")


def test_promtool_accepts_the_metrics_and_each_dashboard_query_finds_series(files, workers, prometheus):
    workers(inline_worker("scraped", replicas=1))

    for path in prometheus.paths.values():

        def scrape(path=path):
            answer = files.cluster.request("GET", path.lstrip("/"))
            return answer.status == 200 and answer.data.decode()

        metrics = until(scrape)
        assert "enrichd_" in metrics
        run("promtool", "check", "metrics", stdin=metrics)
    for query in dashboard_queries(files.name):
        until(lambda query=query: prometheus.query(query), seconds=60)


def test_an_idle_operator_writes_nothing(prometheus, files):
    def writes():
        return prometheus.query("sum(enrichd_operator_writes_total)")

    def quiet():
        before = writes()
        return before and holds(lambda: writes() == before, seconds=4)

    until(quiet)


def test_a_query_scales_a_worker_and_replicas_hold_while_prometheus_is_down(files, workers, prometheus):
    query = 'max(enrichd_worker_backlog{worker="parked"})'
    workers(
        inline_worker("parked", scaling={"idleSeconds": 0}),
        inline_worker("watcher", scaling={"idleSeconds": 0, "prometheus": {"query": query, "target": 2}}),
    )
    files.patch("dataworkers", "parked", suspend=True)
    files.await_sleep("parked")

    upload(files, "parked", 4)
    until(lambda: files.replicas("watcher") == 2)
    files.await_condition("watcher", "ScalingActive", reason="FollowingQuery")

    prometheus.kill()
    try:
        files.await_condition("watcher", "ScalingActive", status="False", reason="PrometheusUnreachable")
        files.patch("dataworkers", "parked", suspend=False)
        until(lambda: files.client.workers.get("parked").backlog == 0)
        assert holds(lambda: files.replicas("watcher") == 2)
    finally:
        prometheus.start()
    until(lambda: files.replicas("watcher") == 0)


def test_workers_go_on_without_the_operator_and_replicas_hold_without_the_catalog(files, workers, gate):
    workers(
        gate.worker("busy", scaling={"idleSeconds": 0, "maxReplicas": 1}), inline_worker("steady", replicas=1)
    )
    upload(files, "busy", 1)
    until(lambda: gate.started)

    files.scale("operator", 0)
    try:
        files.client.files.put("/steady/a.bin", b"\0")
        assert files.await_property("/steady/a.bin", "seenBy")
        files.scale("catalog", 0)
        files.scale("operator", 1)
        condition = files.await_condition(
            "busy", "ScalingActive", status="False", reason="CatalogUnreachable"
        )
        assert "http://enrichd.files.svc:8080" in condition["message"]
        gate.open()
        assert holds(lambda: files.replicas("busy") == 1)
    finally:
        files.disconnect()
        files.scale("operator", 1)
        files.scale("catalog", 1)

    until(lambda: files.client.workers.get("busy").done == 1)
    until(lambda: files.replicas("busy") == 0)
    assert len(gate.started) == 1
