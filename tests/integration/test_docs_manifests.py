"""The manual's manifests that no command of their page uses, each run on a file that it is meant for."""

from enrichd.resources import DataWorker
from enrichd.testing import Pipeline
from support import media, samples
from support.docs import Reader, block
from support.receiver import Receiver

# The transcript of a real speech model has tests of its own.
TRANSCRIBER = """
from enrichd import Handles, Worker

class Transcriber(Worker):
    handles = Handles(origin="Original")

    def execute(self, work):
        work.derive("audio-to-text", "Please call me back.")
"""


def running(shown, *others):
    return Pipeline("mime-type", DataWorker.parse(shown.manifest), *others)


def mentions(pipeline, path):
    return [
        (each.concept, each.title)
        for each in pipeline.catalog.graph.mentions(pipeline.element(path).oid).items
    ]


def test_the_webhook_sends_a_transcript():
    transcriber = DataWorker.parse({"metadata": {"name": "transcriber"}, "spec": {"code": TRANSCRIBER}})
    shown = block("docs/hooks.md", "uses: webhook")
    with (
        Receiver() as crm,
        running(shown.filled_in("https://crm.example.com", crm.url), transcriber) as pipeline,
    ):
        pipeline.put("/calls/0001.wav", b"RIFF", properties={"duration": 11.8})
        pipeline.settle()

    (request,) = crm.requests
    assert request.path == "/calls/0001.wav"
    assert request.json == {"customer": None, "summary": "Call of 12 s: Please call me back."}


def test_the_groovy_script_marks_order_numbers():
    with running(block("docs/hooks.md", "uses: groovy"), "text-extractor") as pipeline:
        pipeline.put("/mail.txt", "Where is ORD-42?")
        pipeline.settle()

        assert mentions(pipeline, "/mail.txt") == [("order", "ORD-42")]


def test_a_lecture_gives_a_frame_each_ten_seconds_and_other_videos_none(tmp_path):
    video = media.video(tmp_path / "talk.mp4", seconds=30, rate=1, sound=False)
    with running(block("docs/media.md", "lecture-slides")) as pipeline:
        pipeline.put("/lectures/talk.mp4", video)
        pipeline.put("/holidays/talk.mp4", video)
        pipeline.settle()

        assert [len(pipeline.derived(f"/{folder}/talk.mp4")) for folder in ("lectures", "holidays")] == [3, 0]


def test_a_text_is_translated_to_its_target_or_else_to_english():
    with running(block("docs/models.md", "uses: translate"), "text-extractor") as pipeline:
        pipeline.put("/a.txt", "La reunión de mañana es en la oficina del puerto.")
        pipeline.put(
            "/b.txt", "The meeting is in the office of the harbour.", properties={"targetLanguage": "es"}
        )
        pipeline.settle()

        assert "meeting" in pipeline.text("/a.txt", "to-english")
        assert "reunión" in pipeline.text("/b.txt", "to-spanish")


def test_the_concept_rules_come_before_the_built_in_ones():
    with running(block("docs/workers.md", "uses: concept-mapper")) as pipeline:
        pipeline.put("/page.tiff", samples.saved(samples.scene(), "TIFF"))
        pipeline.put("/sums.xlsx", samples.xlsx([["a"]]))
        pipeline.settle()

        assert [pipeline.element(path).concept for path in ("/page.tiff", "/sums.xlsx")] == [
            "scan",
            "spreadsheet",
        ]


def test_the_patterns_find_an_invoice_a_person_and_a_firm():
    with running(block("docs/workers.md", "uses: regex-extractor"), "text-extractor") as pipeline:
        pipeline.put("/note.txt", "INV-2024 says that Zoë works for Acme.")
        pipeline.settle()

        assert sorted(mentions(pipeline, "/note.txt")) == [
            ("invoice", "INV-2024"),
            ("organization", "Acme"),
            ("person", "Zoë"),
        ]


def test_the_image_examples_manifest_is_tried_on_a_laptop(tmp_path):
    reader, shown = Reader(tmp_path / "home"), block("examples/image/README.md", "pip install")
    reader.make_environment()
    with Receiver(lambda _: (200, {}, {"choices": [{"message": {"content": "A thank-you."}}]})) as service:
        variables = {"SUMMARY_URL": service.url, "SUMMARY_MODEL": "small", "SUMMARY_API_KEY": "key-1"}
        tried = reader.user.execute(["bash", "-ec", shown.text], **variables)

    assert "A thank-you." in tried.stdout
