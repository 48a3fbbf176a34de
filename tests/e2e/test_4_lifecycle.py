"""A second install on PostgreSQL, S3 and its own NATS; then upgrade, uninstall, reinstall and deletion."""

import json
import os
from contextlib import ExitStack

import pytest

from enrichd import Client
from enrichd.errors import Unauthorized
from support.cluster import Namespace, inline_worker, resource, until
from support.nats import NatsServer
from support.postgres import Postgres
from support.relay import relayed
from support.s3 import ACCESS_KEY, SECRET_KEY, seaweedfs

CRD = "customresourcedefinition/dataworkers.enrichd.dev"


def secret(name, **values):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="module")
def large(cluster, s3, tmp_path_factory):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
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


def test_two_installs_do_not_see_each_other(files, large):
    assert {worker.name for worker in large.client.workers.list()} == {"bucket", "scan_bucket"}
    assert "bucket" not in {worker.name for worker in files.client.workers.list()}
    assert large.found("marmalade") == []
    assert files.replicas("bucket") is None
    with pytest.raises(Unauthorized):
        Client(large.client.url, files.secret("enrichd-auth")["admin-token"]).workers.list()
    account = "--as=system:serviceaccount:large:enrichd-operator"
    assert files.kubectl("auth", "can-i", "list", "dataworkers", account, check=False).stdout.strip() == "no"
    large.kubectl("delete", "namespace", "large", "--wait=false")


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
    files.apply(inline_worker("again", timeoutSeconds=10))
    assert files.secret("enrichd-auth") == tokens
    assert files.found("narwhal") == ["/kept.txt"]
    files.await_condition("again", "Ready")


def test_deleting_a_namespace_finishes_unaided(files, cluster):
    files.kubectl("delete", "namespace", "files", "--wait=false")

    for name in ("large", "files"):
        until(lambda name=name: cluster.request("GET", f"api/v1/namespaces/{name}").status == 404)
