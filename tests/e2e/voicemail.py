"""The voicemail example in pods, with real models. It needs the larger image: `tools/cluster/e2e --models`."""

import sys

import pytest

from enrichd_workers.models.cache import cache_folder
from support.cluster import ROOT, Namespace, until
from support.docs import block
from support.processes import Process
from support.shell import Shell

EXAMPLE = ROOT / "examples/voicemail"
CACHE = {"persistentVolumeClaim": {"claimName": "models"}}


def fill_model_cache(mail):
    model = cache_folder() / "openai--whisper-small"
    mail.claim("models")
    mail.script_pod(
        "fill",
        "import time; time.sleep(900)",
        volumes=[{"name": "models", **CACHE}],
        securityContext={"fsGroup": 65532},
    )
    mail.kubectl("wait", "--for=condition=Ready", "pod/fill", "--timeout=180s")
    mail.kubectl("cp", model, "fill:/models/")


@pytest.mark.timeout(1200)
def test_each_voicemail_sends_one_sms_in_its_readers_language(cluster, tmp_path):
    log = tmp_path / "sms.log"
    with (
        Process([sys.executable, EXAMPLE / "sms_receiver.py", cluster.host], log),
        Namespace(cluster, "mail") as mail,
    ):
        fill_model_cache(mail)
        models = {"image": {"tag": cluster.image.rpartition(":")[2]}, "volume": CACHE, "readOnly": True}
        mail.install({"models": models, "defaultWorkers": {"enabled": False}})
        variables = {
            "SMS_URL": until(log.read_text).strip(),
            "ENRICHD_URL": mail.client.url,
            "ENRICHD_TOKEN": mail.secret("enrichd-auth")["admin-token"],
        }

        with Shell(tmp_path / "home", namespace="mail", **variables) as shell:
            shell.run(block("examples/voicemail/README.md", "kubectl apply"))
        mail.patch("dataworkers", "voicemail-sms", timeoutSeconds=60)
        mail.await_condition("voicemail-sms", "Ready")
        until(lambda: not any(worker.backlog or worker.backfilling for worker in mail.client.workers.list()))

    _, to_bob, to_alice = log.read_text().splitlines()
    assert to_bob.startswith("SMS from +34600000001 to +15555550100") and "meeting" in to_bob
    assert to_alice.startswith("SMS from +15555550100 to +34600000001: Mañana por la mañana")
