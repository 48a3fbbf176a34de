"""One `helm install`, a `kubectl apply`, and the files are enriched and searchable."""

import asyncio

import nats
import pytest

from enrichd import Client
from enrichd.errors import Forbidden, Unauthorized
from enrichd.wire.control import BatchRequest
from support import caf
from support.cluster import EXAMPLES, ROOT, resource, until


def test_a_batch_and_an_inline_worker_make_a_volume_searchable(files):
    files.kubectl("apply", "-f", ROOT / "examples/inline/word-count.yaml", "-f", EXAMPLES / "archive.yaml")

    files.kubectl("wait", "--for=condition=Complete", "globbatch/archive", "--timeout=180s")

    client = files.client
    assert client.elements.at("/archive/reports/2026/minutes.txt").properties["lineCount"] == 3
    assert client.elements.at("/archive/reports/budget.pdf").properties["wordCount"] == 4
    assert client.elements.at("/archive/reports/site.jpg").properties["width"] == 320
    assert files.found("marmalade") == ["/archive/reports/budget.pdf"]
    assert files.found("armadillo") == []
    header, row = (line.split() for line in files.kubectl("get", "gb", "archive").splitlines())
    shown = dict(zip(header, row, strict=True))
    assert (
        shown.items()
        >= {"COMPLETE": "True", "MATCHED": "3", "INGESTED": "3", "FAILED": "0", "PENDING": "0"}.items()
    )
    files.delete("dataworkers", "line-count", "word-count")


def test_helm_test_passes(files):
    assert "Succeeded" in files.helm("test", "enrichd")


def test_a_scanner_sleeps_and_an_annotation_scans_again(files):
    until(lambda: files.replicas("archive", "batch") == 0)

    files.kubectl("annotate", "globbatch/archive", "enrichd.dev/rescan=again")

    until(lambda: files.get("globbatches", "archive")["status"].get("rescan") == "again")
    files.await_condition("archive", "Complete", "globbatches")
    status = files.get("globbatches", "archive")["status"]
    assert (status["ingested"], status["unchanged"]) == (0, 3)


def test_the_caf_batch_reaches_a_worker_on_its_pipe_though_nats_is_killed(files, workers):
    code = (
        "from enrichd import Worker\n"
        "class Keep(Worker):\n"
        "    def execute(self, work):\n"
        "        work.set('received', {'message': work.message, 'text': work.text(), 'price': '$(HOME) $$5'})\n"
    )
    workers(resource("DataWorker", "langdetect", pipe="langdetect-in", code=code))
    files.patch("dataworkers", "langdetect", suspend=True)
    files.await_sleep("langdetect")

    files.apply(resource("GlobBatch", "caf", into="/applied", **caf.BATCH))
    posted = files.client.batches.submit(
        BatchRequest(caf.BATCH["batchDefinition"], target_pipe="langdetect-in")
    )
    until(
        lambda: (
            "langdetect is suspended" in files.condition("caf", "Complete", "globbatches").get("message", "")
        )
    )
    files.kubectl(
        "delete", "pod", "--selector=app.kubernetes.io/component=nats", "--grace-period=0", "--force"
    )
    files.patch("dataworkers", "langdetect", suspend=False)

    files.await_condition("caf", "Complete", "globbatches")
    assert files.client.batches.wait(posted.id, timeout=180).state == "complete"
    element = files.client.elements.at("/applied/input-sub-folder/Match.txt")
    assert element.properties["received"] == {
        "message": caf.expected_document(element.ref, "Match.txt"),
        "text": "This one goes down the pipe.",
        "price": "$(HOME) $$5",
    }


def test_deleting_a_batch_withdraws_it_and_keeps_its_files(files):
    files.kubectl("delete", "globbatch/caf")

    until(lambda: "caf" not in [batch.id for batch in files.client.batches.list()])
    until(lambda: files.replicas("caf", "batch") is None)
    assert files.client.elements.at("/applied/input-sub-folder/Match.txt").size == 28


def test_each_token_has_only_its_own_rights(files):
    tokens, url = files.secret("enrichd-auth"), files.client.url

    assert list(Client(url, tokens["reader-token"]).search("marmalade"))
    with pytest.raises(Forbidden):
        Client(url, tokens["reader-token"]).files.put("/a.txt", "a")
    with pytest.raises(Forbidden):
        Client(url, tokens["worker-token"]).erasures.plan(query="marmalade")
    with pytest.raises(Unauthorized):
        Client(url, "wrong").workers.list()


async def test_nats_needs_a_credential_and_a_workers_cannot_publish_tasks(files):
    refusals = asyncio.Queue()
    options = {"allow_reconnect": False, "error_cb": refusals.put}
    with files.forward("service/enrichd-nats", 4222) as forward:
        password = files.secret("enrichd-nats")["worker-password"]
        worker = await nats.connect(f"nats://worker:{password}@127.0.0.1:{forward.port}", **options)
        await worker.publish("enrichd.files.work.thumbnail.live", b"{}")
        assert "permissions violation" in str(await asyncio.wait_for(refusals.get(), 60))
        with pytest.raises(nats.errors.Error, match="Authorization"):
            await nats.connect(f"nats://127.0.0.1:{forward.port}", **options)
        await worker.close()
