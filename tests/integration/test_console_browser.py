"""Chromium against a real `enrichd up`: what each kind of user does in the console."""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from enrichd.client import Client
from enrichd.errors import NotFound
from enrichd.wire.elements import Attachment
from support import media, samples
from support.browser import NARROW, chromium, tab
from support.processes import eventually
from support.terminal import User

READER = "a-reader-token"
HOSTILE = '<img src=x onerror="window.ran=1">\'&amp;{{7*7}}\x1b[31m'
SHOWN = HOSTILE.replace("\x1b", "␛")
WORKERS = ["mime-type", "text-extractor", "thumbnail", "video-mp4-encoder", "video-webm-encoder"]
OWN_WORKER = """
import re
from pathlib import Path

from enrichd import Handles, Unprocessable, Work, Worker


class Names(Worker):
    handles = Handles(dtypes=["text"])

    def execute(self, work: Work) -> None:
        if "jammed" in work.text() and not Path("~/mended").expanduser().exists():
            raise Unprocessable(work.text().strip() + chr(27) + "[31m")
        for found in re.finditer(r"Dr\\. \\w+|<img.*", work.text()):
            work.mention(*found.span(), "person", title=found[0])
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("console") / "home")
    (user.home / "names.py").write_text(OWN_WORKER)
    (source := user.home / "archive").mkdir()
    (source / "letter.txt").write_text("A letter about Zora Quill and her boat.")
    (source / "quill-portrait.png").write_bytes(samples.saved(samples.scene()))
    (source / "recipe.txt").write_text("Sharpen a goose quill.")
    media.video(source / "clip.avi", "-c:v mpeg4 -c:a pcm_s16le")
    added = [word for worker in (*WORKERS, "names.py") for word in ("--with", worker)]
    argv = ["enrichd", "up", "archive", "--port", "0", "--no-default-workers", *added]
    with (
        user.serving(argv, ENRICHD_READER_TOKEN=READER) as server,
        Client(server.url, server.token) as client,
        chromium() as browser,
    ):
        eventually(lambda: all(batch.state == "complete" for batch in client.batches.list()), 180)
        yield SimpleNamespace(
            url=server.url, token=server.token, client=client, browser=browser, home=user.home
        )
        assert "A page failed" not in server.log.read_text()


@pytest.fixture
def page(site):
    with tab(site.browser, site.url, site.token) as page:
        page.on("dialog", lambda dialog: dialog.accept())
        yield page


def opened(site, page, path, text):
    page.goto(f"/console/elements/{site.client.files.put(path, text.encode()).oid}")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def choose(page, name, content):
    with page.expect_file_chooser() as asked:
        button(page, "Upload").click()
    asked.value.set_files({"name": name, "mimeType": "text/plain", "buffer": content})


def test_the_link_logs_in_and_the_form_returns_to_the_page_that_was_wanted(site):
    with tab(site.browser, site.url) as page:
        page.goto(f"/console/login?token={site.token}")
        assert page.url == f"{site.url}/console/"
        assert page.evaluate("document.cookie") == ""

        button(page, "Log out").click()
        expect(page).to_have_url("/console/login")
        page.goto("/console/search?q=goose")
        page.get_by_label("Token").fill(site.token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("link", name="recipe.txt")).to_be_visible()


def test_an_upload_is_found_by_keyboard_with_its_words_marked(site, page):
    page.goto("/console/files?path=/inbox")
    expect(page.get_by_text("This folder is empty")).to_be_visible()
    choose(page, "tide #1 100%?.txt", "🌊🌊 The café by the breakwater opens at six.".encode())
    expect(page.locator(".tile")).to_contain_text("tide #1 100%?.txt")
    eventually(lambda: list(site.client.search("breakwater")))

    page.keyboard.press("/")
    page.keyboard.type("cafe breakwater\n")
    expect(page.locator(".result mark")).to_have_text(["café", "breakwater"])
    page.get_by_role("link", name="tide #1").press("Enter")
    expect(page.locator(".prose mark")).to_have_text(["café", "breakwater"])


def test_a_dropped_picture_gets_its_thumbnail_without_a_reload(site, page):
    page.goto("/console/files?path=/dropped")
    files = page.evaluate_handle(
        """bytes => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "scan.tiff"));
            return transfer;
        }""",
        list(samples.saved(samples.scene((30, 20)), "TIFF")),
    )
    page.dispatch_event("main", "dragover", {"dataTransfer": files})
    expect(page.get_by_text("Drop to upload into /dropped")).to_be_visible()
    page.dispatch_event("main", "drop", {"dataTransfer": files})

    expect(page.locator(".tile img")).to_have_js_property("naturalWidth", 30)


def test_a_dropped_folder_keeps_its_shape(site, page, tmp_path):
    (tmp_path / "trip/day one").mkdir(parents=True)
    (tmp_path / "trip/day one/log.txt").write_text("We set sail.")
    (tmp_path / "trip/list.txt").write_text("Rope.")
    page.goto("/console/files?path=/trips")

    data = {"items": [], "files": [str(tmp_path / "trip")], "dragOperationsMask": 1}
    mouse = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        mouse.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})

    expect(page.locator("#uploads")).to_contain_text("2 files uploaded")
    assert site.client.files.read("/trips/trip/day one/log.txt") == b"We set sail."


def test_an_upload_replaces_a_file_only_when_told_to(site, page):
    site.client.files.put("/kept/plan.txt", b"first")
    page.goto("/console/files?path=/kept")
    choose(page, "plan.txt", b"second")
    expect(page.locator("#uploads")).to_contain_text("already here")
    assert site.client.files.read("/kept/plan.txt") == b"first"

    button(page, "Replace").click()
    expect(page.locator("#uploads")).to_contain_text("1 file uploaded")
    assert site.client.files.read("/kept/plan.txt") == b"second"


def test_both_encodings_of_a_video_play(site, page):
    clip = site.client.elements.at("/archive/clip.avi")
    page.goto(f"/console/elements/{clip.oid}")
    for name, dtype in (("WebM", "video-webm"), ("MP4", "video-mp4")):
        with page.expect_navigation():
            page.get_by_role("link", name=name, exact=True).click()
        player = page.locator("video")
        player.press("Space")
        expect(player).to_have_js_property("ended", True)
        source, frames = player.evaluate(
            "it => [it.currentSrc, it.getVideoPlaybackQuality().totalVideoFrames]"
        )
        assert source.endswith(site.client.elements.get(clip.derivatives[dtype][0]).ref)
        assert frames > 0

    page.get_by_role("link", name="Original", exact=True).click()
    expect(page.get_by_text("This browser cannot play the file")).to_be_visible()


def test_mentions_are_resolved_to_a_new_entity_and_to_a_known_one(site, page):
    opened(site, page, "/notes/visit.txt", "🩺 𝒜 Dr. Okafor called. Later Dr. Tom wrote.")
    mentions, dialog = page.locator(".mention"), page.get_by_role("dialog")
    expect(mentions).to_have_text(["Dr. Okafor", "Dr. Tom"])

    mentions.first.press("Enter")
    page.keyboard.type("Tom Okafor\n")
    expect(page.locator(".mention.resolved")).to_have_count(1)
    expect(mentions.first).to_be_focused()

    mentions.last.click()
    dialog.get_by_label("Entity", exact=True).fill("okafor")
    button(dialog, "Tom Okafor").click()
    expect(page.locator(".mention.resolved")).to_have_count(2)

    mentions.first.click()
    button(dialog, "It means no entity").click()
    expect(page.locator(".mention.resolved")).to_have_text(["Dr. Tom"])

    mentions.last.click()
    dialog.get_by_role("link", name="Tom Okafor").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Tom Okafor")
    expect(page.locator(".result mark")).to_have_text(["Dr. Tom"])


def test_annotations_and_properties_are_attached(site, page):
    opened(site, page, "/notes/deed.txt", "A deed of sale.")
    page.get_by_label("Note").fill("Signed before a notary.")
    button(page, "Attach").click()
    expect(page.locator(".tree .node", has_text="annotation")).to_contain_text("a person")
    assert [hit.path for hit in site.client.search("notary")] == ["/notes/deed.txt"]

    page.get_by_text("Attach a file instead").click()
    page.get_by_label("File", exact=True).set_input_files({"name": "a.bin", "mimeType": "", "buffer": b"\0"})
    page.get_by_label("Dtype").fill("seal")
    button(page, "Attach").click()
    expect(page.locator(".tree .node", has_text="seal")).to_be_visible()

    page.get_by_text("Set a property").click()
    page.get_by_label("Name", exact=True).fill("shelf/row")
    page.get_by_label("Value", exact=True).fill("[4, 2]")
    page.get_by_label("It is JSON").check()
    button(page, "Save").click()
    expect(button(page, "Remove shelf/row")).to_be_visible()
    assert site.client.elements.at("/notes/deed.txt").properties["shelf/row"] == [4, 2]
    button(page, "Remove shelf/row").click()
    expect(page.locator("#properties")).not_to_contain_text("shelf/row")


def test_removing_a_property_named_dot_dot_does_not_delete_its_file(site, page):
    page.goto(f"/console/elements/{site.client.files.put('/notes/dots.txt', b'x', properties={'..': 1}).oid}")
    button(page, "Remove ..").click()
    expect(page.locator("#notice")).to_contain_text("cannot send")
    assert site.client.files.read("/notes/dots.txt") == b"x"

    button(page, "Delete").click()
    expect(page).to_have_url("/console/files?path=%2Fnotes")
    with pytest.raises(NotFound):
        site.client.elements.at("/notes/dots.txt")


def test_a_failure_appears_on_the_live_pipeline_and_is_retried(site, page):
    page.goto("/console/pipeline")
    expect(page.locator("#batches")).to_contain_text("4 files matched")
    site.client.files.put("/notes/press{*.txt", f"The press is jammed. {HOSTILE}".encode())
    failure, row = page.locator("#failures li"), page.get_by_role("row", name="names")
    expect(failure).to_contain_text(f"The press is jammed. {SHOWN}")
    expect(row.get_by_role("link")).to_have_text("1")
    expect(row.locator("[data-rate]")).to_have_text(re.compile(r"[\d.]+/s"))

    (site.home / "mended").touch()
    button(failure, "Retry").click()
    expect(page.locator("#notice")).to_have_text("1 task queued again.")
    expect(failure).to_have_count(0)
    oid = site.client.elements.at("/notes/press{*.txt").oid
    eventually(lambda: list(site.client.elements.mentions(oid)))


def test_an_erasure_takes_what_is_ticked_and_names_the_sources(site, page):
    page.goto("/console/erasures")
    page.get_by_label("Words to erase by").fill("quill")
    button(page, "Make a plan").click()
    expect(page.locator(".doomed img")).to_have_js_property("naturalWidth", 120)
    page.get_by_label("Erase /archive/recipe.txt").uncheck()
    page.reload()
    expect(page.locator("#ticked")).to_have_text("2 of 3 ticked")

    button(page, "Erase for good").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Erased")
    expect(page.locator("#sources")).to_contain_text("archive/quill-portrait.png")
    assert "quill" not in page.url
    assert [hit.path for hit in site.client.search("quill")] == ["/archive/recipe.txt"]

    receipt = page.url
    page.goto("/console/files?path=/again")
    choose(page, "back.txt", (site.home / "archive/letter.txt").read_bytes())
    expect(page.locator("#uploads")).to_contain_text("This content was erased")
    page.goto(receipt)
    button(page, "Lift the tombstones").click()
    expect(page.locator("#notice")).to_have_text("The tombstones are lifted.")


def test_markup_and_escapes_stay_text_and_no_page_is_wider_than_a_phone(site):
    path = f"/{HOSTILE}/{HOSTILE}{'w' * 80}.bin"
    file = site.client.files.put(path, b"\0\1", properties={HOSTILE: HOSTILE})
    # Attached, because the text extractor would strip the escape.
    site.client.files.put(f"{path}.txt", f"odd {HOSTILE}".encode(), attachment=Attachment(file.oid, "text"))
    eventually(lambda: list(site.client.elements.mentions(file.oid)))
    with tab(site.browser, site.url, site.token, viewport=NARROW, color_scheme="dark") as page:

        def check(*places):
            for place in places:
                expect(page.locator(place).first).to_contain_text(SHOWN)
            assert page.evaluate("[window.ran, document.querySelector('[onerror]')]") == [None, None]
            assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]

        page.goto("/console/search?q=odd")
        check(".result h2", ".facts", ".snippet")
        page.locator(".result h2 a").click()
        check("h1", ".trail", "#properties dt", "#properties dd", ".prose", ".node")
        page.locator(".mention").click()
        check("dialog h2")
        button(page, "Resolve").click()
        expect(page.locator(".mention.resolved")).to_be_visible()
        page.locator(".trail a").last.click()
        check("h1", ".tile")
        page.goto("/console/entities")
        page.get_by_role("link", name="onerror").click()
        check("h1", ".snippet")
        button(page, "Erase…").click()
        check(".doomed .tile", ".doomed .entry")
        for other in ("", "pipeline", "erasures"):
            page.goto(f"/console/{other}")
            check()


def test_a_reader_can_search_with_no_script(site):
    with tab(site.browser, site.url, READER, java_script_enabled=False) as page:
        page.goto("/console/")
        page.get_by_role("searchbox").fill("goose")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="recipe.txt").click()
        expect(page.locator(".prose")).to_have_text("Sharpen a goose quill.")
        expect(page.get_by_role("button")).to_have_count(1)  # To log out.
