"""One reader follows the manual's blocks for a cluster, from the install to a restore. The tests go in order."""

import pytest
import urllib3

from enrichd_workers import DEFAULT
from support import samples
from support.cluster import Namespace, run, until
from support.docs import block
from support.receiver import Receiver
from support.relay import relayed
from support.shell import Shell
from support.terminal import REPORT

SUMMARY = {"choices": [{"message": {"content": "A new lamp is paid for."}}]}


@pytest.fixture(scope="module")
def release(cluster):
    """The manual's namespace, empty and at the `restricted` level."""
    run("kubectl", "delete", "namespace", "files", "--ignore-not-found")
    with Namespace(cluster, "files") as namespace:
        yield namespace


@pytest.fixture(scope="module")
def shell(release, tmp_path_factory):
    with Shell(tmp_path_factory.mktemp("reader") / "home") as shell:
        yield shell


def await_text(release, path, dtype):
    def made():
        files = release.client.elements.descendants(release.client.elements.at(path).oid)
        return [file for file in files if file.derived.dtype == dtype]

    return release.client.files.read(until(made)[0].path).decode()


def schemaless_definition(kind, group="monitoring.coreos.com"):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


def test_the_install_passes_its_own_test_and_can_be_reached(shell, release):
    assert "Succeeded" in shell.run(block("docs/kubernetes.md", "helm install"))
    shell.run(block("docs/kubernetes.md", "set-context"))

    status = shell.run(block("docs/kubernetes.md", "port-forward"))

    assert [worker for worker in DEFAULT if worker not in status] == []


def test_the_console_takes_the_token_that_is_printed(shell, release):
    token = shell.run(block("docs/console.md", "port-forward"))

    page = urllib3.request(
        "GET", "http://localhost:8080/console/", headers={"Authorization": f"Bearer {token}"}, redirect=False
    )
    assert (page.status, token) == (200, release.secret("enrichd-auth")["admin-token"])


def test_a_claim_is_taken_in(shell, release, archive):
    release.fill("archive", archive)

    listing = shell.run(block("docs/kubernetes.md", "archive.yaml"))

    assert "dataworker.enrichd.dev/line-count " in listing and "globbatch.enrichd.dev/archive " in listing
    assert release.client.elements.at("/archive/reports/2026/minutes.txt").properties["lineCount"] == 3


def test_a_batch_reads_the_files_of_its_group_and_scans_again_when_asked(shell, release):
    release.fill(
        "share", {"contracts/lease.txt": b"For the ocelot house.", "memo.txt": b"Ocelot."}, group=2000
    )
    shell.save(block("docs/kubernetes.md", "# share.yaml"))

    shell.run(block("docs/kubernetes.md", "apply -f share.yaml"))
    assert release.found("ocelot") == ["/share/lease.txt"]

    shell.run(block("docs/kubernetes.md", "enrichd.dev/rescan"))
    asked = release.get("globbatches", "share")["metadata"]["annotations"]["enrichd.dev/rescan"]
    until(
        lambda: (
            release.get("globbatches", "share")["status"].items() >= {"rescan": asked, "unchanged": 1}.items()
        )
    )


def test_inline_workers_run_in_pods(shell, release):
    release.client.files.put("/inbox/report.txt", REPORT)
    shell.save(block("docs/writing-workers.md", "# excerpt.yaml"))

    shell.run(block("docs/writing-workers.md", "kubectl apply"))
    assert await_text(release, "/inbox/report.txt", "excerpt").split() == REPORT.split()[:20]

    shell.run(block("examples/inline/README.md", "kubectl apply"))
    assert release.await_property("/inbox/report.txt", "wordCount") == len(REPORT.split())
    release.delete("dataworkers", "excerpt", "word-count")


def test_the_worker_of_the_scaling_page_reads_a_picture(release):
    release.apply(block("docs/scaling.md", "maxReplicas: 40").manifest)

    release.client.files.put("/scans/sign.png", samples.saved(samples.lettering("Harbour office")))

    assert await_text(release, "/scans/sign.png", "ocr").strip() == "Harbour office"
    release.delete("dataworkers", "ocr")


def test_a_worker_is_built_into_an_image_and_takes_its_key_from_a_secret(shell, release, cluster):
    with Receiver(lambda _: (200, {}, SUMMARY)) as service, relayed(service.url, cluster.host) as url:
        shell.user.environment |= {"SUMMARY_URL": url, "SUMMARY_MODEL": "small", "SUMMARY_API_KEY": "key-1"}

        shell.run(block("examples/image/README.md", "docker build"))

        assert await_text(release, "/inbox/report.txt", "summary") == "A new lamp is paid for."
        release.delete("dataworkers", "summarise")
    sent = {(request.headers["Authorization"], request.json["model"]) for request in service.requests}
    assert sent == {("Bearer key-1", "small")}


def test_an_upgrade_adds_the_objects_for_monitoring(shell, release):
    """The Prometheus operator is not here, so nothing acts on them."""
    release.apply(*map(schemaless_definition, ("ServiceMonitor", "PrometheusRule")))
    until(lambda: release.kubectl("get", "servicemonitors,prometheusrules", check=False).returncode == 0)

    shell.run(block("docs/scaling.md", "helm upgrade"))

    made = release.kubectl("get", "servicemonitors,prometheusrules,configmaps", "--output=name").split()
    assert {
        "servicemonitor.monitoring.coreos.com/enrichd",
        "prometheusrule.monitoring.coreos.com/enrichd",
        "configmap/enrichd-dashboard",
    } <= set(made)


def test_a_backup_outlives_the_removal_of_everything_and_is_restored(shell, release):
    content = bytes(range(256)) * 1000
    before = release.client.files.put("/large.bin", content)
    shell.run(block("docs/operations.md", "enrichd backup /data/backup"))
    release.disconnect()

    shell.run(block("docs/kubernetes.md", "helm uninstall"))
    shell.run(block("docs/kubernetes.md", "delete pvc/"))
    assert release.list("dataworkers") == release.list("globbatches") == []
    assert (
        release.get("persistentvolumeclaims", "enrichd-data")
        is release.get("secrets", "enrichd-auth")
        is None
    )

    release.install({"defaultWorkers": {"enabled": False}})
    shell.run(block("docs/operations.md", "kubectl debug"))
    shell.run(block("docs/operations.md", "enrichd restore /tmp/backup"))
    shell.run(block("docs/operations.md", "kubectl delete pod restore"))

    assert release.client.elements.at("/large.bin").oid == before.oid
    assert release.client.files.read("/large.bin") == content
    assert release.found("marmalade") == ["/archive/reports/budget.pdf"]
