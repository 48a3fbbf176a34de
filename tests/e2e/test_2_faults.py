"""Each mistake shows its cause, at apply time or in a condition, and what worked before goes on working."""

import pytest

from enrichd.wire.control import WorkerDeclaration
from support.cluster import example, inline_worker, resource, until

SLEEPY = {"idleSeconds": 1}
ARCHIVE = {"persistentVolumeClaim": {"claimName": "archive"}}
MISSING_SECRET = {"secret": {"secretName": "absent"}}
# The container's own process must pass the limit: on cgroup v1 a child that does so is killed alone.
GLUTTON = {"name": "worker", "command": ["python3", "-c", "import time; time.sleep(1); b'x' * 2**30"]}

REFUSED = {
    "neither uses nor code": (resource("DataWorker", "a"), "Give either uses"),
    "a misspelt field": (
        resource("DataWorker", "a", uses="language", confg={}),
        'unknown field "spec.confg"',
    ),
    "bounds in disorder": (
        resource("DataWorker", "a", uses="language", scaling={"minReplicas": 11}),
        "minReplicas is above maxReplicas",
    ),
    "a dot in the name": (resource("DataWorker", "a.b", uses="language"), "lower-case letters"),
    "two sources": (
        resource("GlobBatch", "a", source={"url": "s3://a", "volume": ARCHIVE}),
        "exactly one of",
    ),
    "an interval in words": (resource("GlobBatch", "a", interval="daily"), "spec.interval"),
}
MISTAKES = [
    (resource("DataWorker", "unknown", uses="thumbnial"), "UnknownWorker", "Did you mean thumbnail"),
    (
        resource("DataWorker", "bad-config", uses="thumbnail", config={"size": "big"}),
        "InvalidConfig",
        "config.size",
    ),
    (resource("DataWorker", "syntax", code="import enrichd\nclass (:"), "InvalidCode", "line 2"),
    (
        resource("DataWorker", "bad-glob", uses="language", handles={"paths": ["/[a"]}),
        "InvalidSpec",
        "spec.handles",
    ),
    (
        resource(
            "DataWorker", "bad-template", uses="language", podTemplate={"spec": {"nodeSelecter": {"a": "b"}}}
        ),
        "DeploymentRefused",
        "nodeSelecter",
    ),
    (
        resource(
            "DataWorker", "root", uses="language", podTemplate={"spec": {"securityContext": {"runAsUser": 0}}}
        ),
        "PodRefused",
        "PodSecurity",
    ),
    (
        resource("GlobBatch", "no-folder", source={"volume": ARCHIVE, "subPath": "absent"}),
        "ScanFailed",
        "absent",
    ),
    (
        resource("GlobBatch", "no-volume", source={"volume": MISSING_SECRET}),
        "FailedMount",
        '"absent" not found',
    ),
    (
        resource(
            "DataWorker", "no-node", uses="language", podTemplate={"spec": {"nodeSelector": {"a": "b"}}}
        ),
        "Unschedulable",
        "didn't match",
    ),
    (resource("GlobBatch", "laptop", source={"folder": "./a"}), "InvalidSpec", "give a volume or a url"),
    (resource("GlobBatch", "bad-type", batchType="Regex"), "InvalidSpec", "batchType 'Regex'"),
]
MAY_PASS = {"FailedMount", "Unschedulable"}
BREAKAGES = {
    "bad-image": (
        {
            "image": "localhost/absent:1",
            "podTemplate": {"spec": {"containers": [{"name": "worker", "imagePullPolicy": "Never"}]}},
        },
        "ImageUnavailable",
        "localhost/absent:1",
    ),
    "bad-prepare": ({"prepare": "raise OSError('no licence server')"}, "PrepareFailed", "no licence server"),
    "no-secret": (
        {"envFrom": [{"secretRef": {"name": "absent"}}]},
        "CreateContainerConfigError",
        '"absent" not found',
    ),
    "no-memory": (
        {"resources": {"limits": {"memory": "64Mi"}}, "podTemplate": {"spec": {"containers": [GLUTTON]}}},
        "OOMKilled",
        "resources.limits.memory",
    ),
}


@pytest.mark.parametrize(("manifest", "message"), REFUSED.values(), ids=REFUSED)
def test_the_api_server_refuses_a_bad_manifest(files, manifest, message):
    refusal = files.apply(manifest, check=False)

    assert refusal.returncode
    assert message in refusal.stderr


def test_kubectl_explains_the_fields(files):
    assert "finish the backlog" in files.kubectl("explain", "dw.spec.scaling.drainSeconds")


def test_each_mistake_is_one_message_in_a_condition(files):
    files.apply(*(manifest for manifest, _, _ in MISTAKES))
    try:
        for manifest, reason, message in MISTAKES:
            name, is_worker = manifest["metadata"]["name"], manifest["kind"] == "DataWorker"
            plural, headline = ("dataworkers", "Ready") if is_worker else ("globbatches", "Complete")
            condition = files.await_condition(name, headline, plural, status="False", reason=reason)
            assert message in condition["message"]
            outlook = "Reconciling" if reason in MAY_PASS else "Stalled"
            assert files.condition(name, outlook, plural)["status"] == "True"
        assert files.condition("no-folder", "Failed", "globbatches")["status"] == "True"
    finally:
        for manifest, _, _ in MISTAKES:
            files.delete(
                "dataworkers" if manifest["kind"] == "DataWorker" else "globbatches",
                manifest["metadata"]["name"],
            )


def test_a_broken_revision_shows_its_cause_while_the_previous_one_wakes_and_works(files, workers):
    workers(*(inline_worker(name, "work.set('by', 'old')", scaling=SLEEPY) for name in BREAKAGES))

    files.apply(
        *(
            inline_worker(name, "work.set('by', 'new')", scaling=SLEEPY, **change)
            for name, (change, _, _) in BREAKAGES.items()
        )
    )

    for name, (_, reason, message) in BREAKAGES.items():
        condition = files.await_condition(name, "Ready", status="False", reason=reason)
        assert message in condition["message"]
        assert "previous revision keeps working" in condition["message"]
        assert message in until(lambda name=name, reason=reason: files.events(name, reason))[0]
        files.await_sleep(name)
    assert "ImageUnavailable" in files.kubectl("get", "dataworkers")
    for name in BREAKAGES:
        files.client.files.put(f"/{name}/a.bin", b"\0")
    assert [files.await_property(f"/{name}/a.bin", "by") for name in BREAKAGES] == ["old"] * 4

    files.kubectl("create", "secret", "generic", "absent", "--from-literal=A=b")
    files.await_condition("no-secret", "Ready")
    until(lambda: files.replicas("no-secret", "candidate") is None)
    files.client.files.put("/no-secret/b.bin", b"\0\0")
    assert files.await_property("/no-secret/b.bin", "by") == "new"


def test_an_edited_or_deleted_deployment_is_repaired_and_the_spec_is_never_written(files):
    def deployment():
        return files.get("deployments", "enrichd-worker-audio-metadata")

    before = deployment()

    files.kubectl("set", "image", "deployment/enrichd-worker-audio-metadata", "worker=localhost/other:1")
    until(lambda: deployment()["spec"]["template"] == before["spec"]["template"])
    files.kubectl("delete", "deployment/enrichd-worker-audio-metadata")
    assert until(deployment)["metadata"]["uid"] != before["metadata"]["uid"]

    metadata = files.get("dataworkers", "audio-metadata")["metadata"]
    ours = [entry for entry in metadata["managedFields"] if entry["manager"] == "enrichd-operator"]
    assert [entry.get("subresource") for entry in ours] == ["status"]
    assert (metadata["generation"], metadata.get("finalizers")) == (1, None)


def test_the_gpu_example_is_accepted_and_the_sweep_spares_workers_of_others(files):
    files.client.workers.declare("outsider", WorkerDeclaration("1"))
    files.apply(*example("gpu.yaml"))
    pod = until(lambda: files.get("deployments", "enrichd-worker-captions"))["spec"]["template"]["spec"]
    assert pod["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert (pod["runtimeClassName"], pod["terminationGracePeriodSeconds"]) == ("nvidia", 1830)

    files.delete("dataworkers", "captions")

    until(lambda: "captions" not in [worker.name for worker in files.client.workers.list()])
    assert files.client.workers.get("outsider").revision == "1"
    files.client.workers.remove("outsider")
