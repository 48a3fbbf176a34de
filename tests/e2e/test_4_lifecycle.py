"""A second install on PostgreSQL, S3 and its own NATS; then upgrade, uninstall, reinstall and deletion."""

import json
import os
from contextlib import ExitStack

import pytest

from enrichd import Client
from enrichd.errors import Unauthorized
from support.cluster import CHART, Namespace, inline_worker, resource, until
from support.docs import block
from support.nats import NatsServer
from support.postgres import Postgres
from support.relay import relayed
from support.s3 import ACCESS_KEY, SECRET_KEY, seaweedfs
from support.shell import Shell
from support.terminal import write_samples

CRD = "customresourcedefinition/dataworkers.enrichd.dev"


def secret(name, **values):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("s3")) as server:
        for bucket in ("backups", "enrichd"):  # The manual's. This server makes a bucket at the first upload.
            server.store(f"s3://{bucket}").put("made", b"")
        yield server


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def large(cluster, s3, postgres, tmp_path_factory):
    with ExitStack() as stack:
        nats = stack.enter_context(NatsServer(tmp_path_factory.mktemp("nats")))
        database_url, nats_url, endpoint = (
            stack.enter_context(relayed(url, cluster.host))
            for url in (postgres.new_database(), nats.url, s3.endpoint)
        )
        namespace = stack.enter_context(Namespace(cluster, "large"))
        namespace.blobs = s3.location()
        namespace.apply(
            secret("database", url=database_url),
            secret("bucket", AWS_ACCESS_KEY_ID=ACCESS_KEY, AWS_SECRET_ACCESS_KEY=SECRET_KEY),
            secret(
                "enrichd-auth",
                **{f"{role}-token": f"my-own-{role}-token" for role in ("admin", "reader", "worker")},
            ),
        )
        namespace.install(
            {
                "auth": {"existingSecret": "enrichd-auth"},
                "catalog": {"replicas": 2},
                "postgresql": {"existingSecret": "database"},
                "s3": {
                    "url": namespace.blobs,
                    "endpoint": endpoint,
                    "region": "us-east-1",
                    "existingSecret": "bucket",
                },
                "nats": {"url": nats_url, "auth": "none"},
                "defaultWorkers": {"enabled": False},
            }
        )
        yield namespace


def test_two_catalogs_on_postgresql_and_s3_scan_a_bucket_and_survive_the_loss_of_either(large, s3):
    source, content = s3.location(), os.urandom(300_000)
    s3.store(source).put("big.bin", content)
    execute = (
        "work.derive('reversed', work.bytes()[::-1], mime_type='application/x-test'); work.set('seen', True)"
    )
    large.apply(
        inline_worker("bucket", execute, scaling={"idleSeconds": 0}, timeoutSeconds=30),
        resource("GlobBatch", "bucket", source={"url": source}),
    )
    large.await_condition("bucket", "Complete", "globbatches")
    original = large.client.elements.at("/bucket/big.bin")
    (derived,) = large.client.elements.descendants(original.oid)
    assert large.client.files.read(derived.path) == content[::-1]
    assert len(s3.store(large.blobs).list().collect()) == 2
    assert large.list("persistentvolumeclaims") == []

    for pod in large.pods("catalog", "app.kubernetes.io/component"):
        large.kubectl("rollout", "status", "deployment/enrichd-catalog", "--timeout=180s")
        large.kubectl("delete", "pod", pod["metadata"]["name"])
        large.disconnect()
        large.await_sleep("bucket")
        path = f"/bucket/{pod['metadata']['name']}.bin"
        large.client.files.put(path, path)
        assert large.await_property(path, "seen")


def test_the_manuals_batch_follows_a_bucket(large, s3):
    records = s3.store("s3://records/2024")
    for name in ("kept.bin", "withdrawn.bin"):
        records.put(name, name.encode())
    large.apply(secret("records-keys", AWS_ACCESS_KEY_ID=ACCESS_KEY, AWS_SECRET_ACCESS_KEY=SECRET_KEY))

    def paths():
        return sorted(element.path for element in large.client.elements.list(prefix="/part/"))

    large.apply(block("docs/batches.md", "s3://records/2024").manifest)
    large.await_condition("part", "Complete", "globbatches")
    assert paths() == ["/part/kept.bin", "/part/withdrawn.bin"]

    records.delete("withdrawn.bin")
    large.kubectl("annotate", "globbatch/part", "enrichd.dev/rescan=now")
    until(lambda: paths() == ["/part/kept.bin"])
    large.delete("globbatches", "part")
    until(lambda: "scan_part" not in {worker.name for worker in large.client.workers.list()})


def test_two_installs_do_not_see_each_other(files, large):
    assert {worker.name for worker in large.client.workers.list()} == {"bucket", "scan_bucket"}
    assert "bucket" not in {worker.name for worker in files.client.workers.list()}
    assert large.found("marmalade") == []
    assert files.replicas("bucket") is None
    with pytest.raises(Unauthorized):
        Client(large.client.url, files.secret("enrichd-auth")["admin-token"]).workers.list()
    account = "--as=system:serviceaccount:large:enrichd-operator"
    assert files.kubectl("auth", "can-i", "list", "dataworkers", account, check=False).stdout.strip() == "no"


def test_the_manuals_backup_to_a_bucket_is_restored_into_a_new_database(large, s3, postgres, tmp_path):
    original, blobs = large.client.elements.at("/bucket/big.bin"), s3.location()
    content = large.client.files.read(original.path)
    with (
        Shell(tmp_path / "home", namespace="large") as shell,
        relayed(postgres.new_database(), large.cluster.host) as database,
    ):
        shell.run(block("docs/operations.md", "enrichd backup s3://"))
        large.delete("globbatches", "bucket")
        large.apply(secret("new-database", url=database))
        changes = f"postgresql.existingSecret=new-database,s3.url={blobs},catalog.replicas=1"
        large.helm("upgrade", "enrichd", CHART, "--reuse-values", "--no-hooks", "--set", changes)

        shell.run(block("docs/operations.md", "kubectl debug"))
        shell.run(block("docs/operations.md", "enrichd restore s3://"))
        shell.run(block("docs/operations.md", "kubectl delete pod restore"))

        large.disconnect()
        assert large.client.elements.at(original.path) == original
        assert large.client.files.read(original.path) == content
        assert len(s3.store(blobs).list().collect()) == 2
        large.kubectl("delete", "namespace", "large", "--wait=false")


def test_the_manual_moves_a_laptops_catalog_to_postgresql_and_s3(s3, postgres, tmp_path):
    database, content = postgres.new_database(), os.urandom(100_000)
    with Shell(tmp_path / "home", **s3.environment) as shell:
        (write_samples(shell.user.home / "inbox") / "big.bin").write_bytes(content)
        shell.run(block("docs/operations.md", "enrichd backup backups/monday"))

        move = block("docs/operations.md", "export ENRICHD_DATABASE_URL")
        shell.run(move.filled_in("postgresql://enrichd@db/enrichd", database))

        moved = shell.user.json("verify", "--hashes", "--data", "no-folder")
        assert moved["elements"] == shell.user.json("verify", "backups/monday")["elements"] > 3
    store = s3.store("s3://enrichd/blobs")
    assert [bytes(store.get(blob["path"]).bytes()) for blob in store.list().collect()] == [content]


def test_an_upgrade_keeps_data_and_tokens_and_upgrades_the_crds(files, values):
    files.client.files.put("/kept.txt", "This outlives everything: narwhal.")
    until(lambda: files.found("narwhal"))
    tokens = files.secret("enrichd-auth"), files.secret("enrichd-nats")
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/maxAttempts"
    files.kubectl("patch", CRD, "--type=json", "--patch", json.dumps([{"op": "remove", "path": field}]))
    catalog = {"podTemplate": {"metadata": {"annotations": {"upgraded": "yes"}}}}

    files.install(values | {"catalog": catalog}, "upgrade")

    files.disconnect()
    files.kubectl("rollout", "status", "deployment/enrichd-catalog", "--timeout=180s")
    assert "maxAttempts" in files.kubectl("get", CRD, "--output=json")
    assert (files.secret("enrichd-auth"), files.secret("enrichd-nats")) == tokens
    assert files.found("narwhal") == ["/kept.txt"]


def test_an_uninstall_finishes_unaided_and_a_reinstall_finds_its_data(files):
    tokens = files.secret("enrichd-auth")
    files.delete("globbatches", "archive")
    files.disconnect()

    files.helm("uninstall", "enrichd")

    until(lambda: not files.list("pods", labelSelector="app.kubernetes.io/name=enrichd"))
    assert files.list("dataworkers") == files.list("deployments") == []
    assert "enrichd-setup" not in files.kubectl("get", "clusterroles,clusterrolebindings")
    files.install({"defaultWorkers": {"enabled": False}})
    assert "Succeeded" in files.helm("test", "enrichd")  # At once, while the catalog is still starting.
    files.apply(inline_worker("again", timeoutSeconds=10))
    assert files.secret("enrichd-auth") == tokens
    assert files.found("narwhal") == ["/kept.txt"]
    files.await_condition("again", "Ready")


def test_deleting_a_namespace_finishes_unaided(files, cluster):
    files.kubectl("delete", "namespace", "files", "--wait=false")

    for name in ("large", "files"):
        until(lambda name=name: cluster.request("GET", f"api/v1/namespaces/{name}").status == 404)
