import os
import subprocess
import sys
from pathlib import Path

import pytest

from enrichd.testing import Pipeline
from enrichd.wire.control import Reprocess
from support import media
from support.receiver import Receiver

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output([EXAMPLES / name / "run.sh"], text=True, env=os.environ | {"PATH": path})


@pytest.mark.timeout(900)  # The first run downloads the model.
def test_alice_and_bob_each_get_one_sms_in_their_own_language():
    to_bob, to_alice = run_example("voicemail").rpartition("\n\n")[2].splitlines()
    assert to_bob.startswith("SMS from +34600000001 to +15555550100: Hello")
    assert "arrived late" in to_bob and "meeting" in to_bob
    assert to_alice.rstrip(".") == "SMS from +15555550100 to +34600000001: Mañana por la mañana"


@pytest.mark.timeout(900)
def test_redeploying_and_reprocessing_send_no_more_messages(tmp_path, monkeypatch):
    path, manifests = "/users/mail/Bob/message-0001.mp3", EXAMPLES / "voicemail" / "workers.yaml"
    voicemail = media.speech(tmp_path / "a.mp3", "Hola, mi avión llegó tarde. ¿Cuándo es la reunión?", "es")
    properties = {"from": "+34600000001", "to": "+15555550100", "language": "es", "targetLanguage": "en"}
    with Receiver() as gateway:
        monkeypatch.setenv("SMS_URL", gateway.url)
        with Pipeline(manifests, data=tmp_path / "data") as pipeline:
            pipeline.put(path, voicemail, properties=properties)
            pipeline.settle(seconds=600)
            assert "avión" in pipeline.read(f"{path}.audio-to-text.txt").decode()
            english = pipeline.read(f"{path}.audio-to-text.txt.to-english.txt").decode()

        revised = manifests.read_text().replace("    url:", "    timeoutSeconds: 60\n    url:")
        (redeployed := tmp_path / "workers.yaml").write_text(revised)
        with Pipeline(redeployed, data=tmp_path / "data") as pipeline:
            pipeline.put(path, voicemail, properties=properties)
            rerun = pipeline.catalog.tasks.reprocess(Reprocess(path="/users/mail"))
            pipeline.settle(seconds=600)
            assert set(rerun.by_worker) == {"voicemail-to-text", "voicemail-translate"}
            assert pipeline.failures() == []
            original = pipeline.element(path)
    (sms,) = gateway.requests
    assert sms.json == {"from": "+34600000001", "to": "+15555550100", "text": english}
    assert sms.headers["Idempotency-Key"] == f"{original.oid}-{original.tstamp}"


@pytest.mark.timeout(900)
def test_an_unlabelled_picture_is_named_found_and_erased():
    ingest, search, erasure, listing = run_example("erasure").split("$ enrichd ")[1:]
    assert "2 detect-celebrities" in ingest, "the boat is nobody"
    assert "IMG_0001.jpg" in search and "IMG_0002" not in search
    assert "IMG_0001.jpg.detect-celebrities.txt" in erasure and "IMG_0001.jpg.thumbnail" in erasure
    assert "IMG_0001" not in listing and "IMG_0002.jpg" in listing and "IMG_0003.jpg" in listing
