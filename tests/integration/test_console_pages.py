"""The console's pages as HTTP: who gets them, what they carry, and that they stay small."""

import random
from contextlib import closing
from urllib.parse import urlencode

import pytest
import urllib3
from anyio.from_thread import start_blocking_portal
from selectolax.lexbor import LexborHTMLParser

from enrichd.api import Tokens, listening
from enrichd.catalog import Catalog
from enrichd.console import marking
from enrichd.wire.elements import Mention
from enrichd.wire.tasks import EntityOutput, MentionOutput, RelationshipOutput
from support.desk import Desk

LARGEST_PAGE = 250_000
EMPTY_STATES = {
    "": "Drop files or folders",
    "files": "This folder is empty",
    "entities": "entity-extractor",
    "pipeline": "No worker is declared",
    "erasures": "Nothing has been erased",
}
WRITING = "[data-call], [data-form], [data-plan], [data-upload], [data-mention], [type=file], [type=checkbox]"


class Site(Desk):
    url = ""

    def ask(self, address, token="admin", method="GET", body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        return urllib3.request(
            method, self.url + address, headers=headers, body=body, redirect=False, timeout=60
        )

    def read(self, address, token="admin"):
        response = self.ask(address, token)
        assert response.status == 200, address
        assert len(response.data) < LARGEST_PAGE
        return LexborHTMLParser(response.data.decode())

    def pages(self, address):
        """Follows the Next link to the end."""
        while address:
            yield (page := self.read(address))
            onward = page.css_first("main [rel=next]:not(#related *)")
            address = onward and onward.attributes["href"].partition("#")[0]

    def log_in(self, fields, **headers):
        form = "application/x-www-form-urlencoded"
        return self.ask("/console/login", None, "POST", urlencode(fields), Content_Type=form, **headers)

    def text_of(self, name, text, **outputs):
        """A file with a derived text, on which a worker has made `outputs`."""
        self.worker(name, paths=[f"/{name}.*"], origin="Derived")
        file = self.put(f"/{name}.pdf", name)
        self.attach(file, "text", text)
        self.run(name, **outputs)
        return file


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with closing(Catalog(tmp_path_factory.mktemp("console"))) as catalog, start_blocking_portal() as portal:
        site, tokens = Site(catalog), Tokens("admin", "reader", "worker")
        with portal.wrap_async_context_manager(listening(catalog, tokens, "127.0.0.1", 0)) as site.url:
            site.at_first = {name: site.read(f"/console/{name}") for name in EMPTY_STATES}
            yield site


@pytest.fixture(scope="module")
def addresses(site):
    """One of each kind of page."""
    file = site.text_of(
        "minutes",
        "Ann spoke.",
        entities=[EntityOutput("person", "Ann")],
        mentions=[MentionOutput(0, 3, "person", "Ann", entity=0), MentionOutput(1, 9, "phrase", "nn spoke")],
        relationships=[RelationshipOutput("names", "original", 0)],
    )
    (tie,) = site.catalog.graph.relationships(file.oid).items
    (text,) = site.catalog.elements.get(file.oid).derivatives["text"]
    site.worker("breaks", paths=["/minutes.pdf"])
    site.run("breaks", "failed", error="It broke.", traceback="Traceback")
    site.batch()
    done = site.erase(site.plan(site.put("/gone.txt", "gone")))
    return [
        f"/console/{rest}"
        for rest in (
            *(
                "",
                "search?q=ann",
                "search?q=nothing&type=x&path=y&concept=z&property=a%3Db",
                "files",
                "entities",
            ),
            *("files?path=/none", "pipeline", "failures", "failures?worker=none", "batches/docs", "erasures"),
            *(f"elements/{oid}" for oid in (file.oid, text, tie.oid, tie.ends[1])),
            f"elements/{file.oid}/derived?dtype=text",
            *(f"erasures/{it.id}" for it in (done, site.plan(file), site.plan(query="nothing"))),
        )
    ]


def texts(page, selector):
    return [node.text() for node in page.css(selector)]


def test_an_empty_catalog_says_what_to_do(site):
    for name, words in EMPTY_STATES.items():
        assert words in site.at_first[name].css_first("main").text()


def test_every_page_needs_the_admin_or_the_reader(site, addresses):
    for address in addresses:
        statuses = [site.ask(address, token).status for token in (None, "wrong", "worker", "reader", "admin")]
        assert statuses == [401, 401, 403, 200, 200], address
    assert b'name="token"' in site.ask("/console/", None).data


def test_the_reader_sees_no_control_that_writes(site, addresses):
    assert not [address for address in addresses if site.read(address, "reader").css(WRITING)]
    assert site.read("/console/").css(WRITING)


def test_pages_are_not_kept_framed_or_given_inline_code(site, addresses):
    for address in (*addresses, "/console/login", "/console/missing"):
        response = site.ask(address)
        policy = response.headers["Content-Security-Policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert response.headers["Cache-Control"] == "no-store"
        assert not LexborHTMLParser(response.data).css("script:not([src^='/console/']), style, [style]")


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("missing", 404, "no such page"),
        ("elements/0000000000000001", 404, "There is no element"),
        ("elements/1/2/3", 404, "no such page"),
        ("elements/abc", 400, "not a valid oid"),
        ("erasures/0000000000000001?start=-1", 400, "The address"),
        ("search?property=plain", 400, "name=value"),
        ("search?after=x", 400, "cursor"),
        ("search?q=%00", 400, "NUL"),
        ("files?path=/a/../b", 400, "A path starts with"),
        ("batches/%3Cb%3E", 404, "'<b>'"),
    ],
)
def test_errors_are_pages(site, address, status, words):
    response = site.ask(f"/console/{address}")
    assert (response.status, response.headers["Content-Type"]) == (status, "text/html; charset=utf-8")
    assert words in LexborHTMLParser(response.data).css_first("main").text()


def test_the_link_trades_the_token_for_a_cookie(site):
    response = site.ask("/console/login?token=admin", None)
    cookie, *flags = response.headers["Set-Cookie"].lower().split("; ")
    assert (response.status, response.headers["Location"]) == (303, "/console/")
    assert {"httponly", "samesite=lax"} <= set(flags) and "secure" not in flags and "admin" not in cookie
    assert site.ask("/console/", None, Cookie=cookie).status == 200
    assert site.ask("/files/forged.txt", None, "PUT", b"x", Cookie=cookie).status == 403

    behind_https = site.ask("/console/login?token=reader", None, X_Forwarded_Proto="https")
    assert "Secure" in behind_https.headers["Set-Cookie"]


@pytest.mark.parametrize(("token", "status"), [("worker", 403), ("wrong", 401), ("", 401)])
def test_other_tokens_cannot_log_in(site, token, status):
    for response in (site.ask(f"/console/login?token={token}", None), site.log_in({"token": token})):
        assert (response.status, response.headers.get("Set-Cookie")) == (status, None)


@pytest.mark.parametrize(
    "onward", ["//elsewhere.example/", "https://elsewhere.example", "/console/\r\nA: b", ""]
)
def test_a_login_leads_only_into_the_console(site, onward):
    assert site.log_in({"token": "admin", "onward": onward}).headers["Location"] == "/console/"


@pytest.mark.parametrize("headers", [{"Sec_Fetch_Site": "same-site"}, {"Origin": "http://elsewhere.example"}])
def test_another_site_cannot_log_anyone_in_or_out(site, headers):
    assert site.log_in({"token": "admin"}, **headers).status == 403
    assert site.ask("/console/logout", None, "POST", **headers).status == 403
    assert site.log_in({"token": "admin"}, Origin=site.url).status == 303


def test_filters_narrow_a_search_and_its_pages_hold_each_result_once(site):
    for number in range(45):
        site.put(f"/shelf/{number % 3}/atlas-{number}.png", str(number), properties={"odd": bool(number % 2)})

    def found(query):
        return [name for page in site.pages(f"/console/search?{query}") for name in texts(page, ".result h2")]

    assert sorted(found("q=atlas&type=image")) == sorted(f"atlas-{number}.png" for number in range(45))
    assert len(found("q=atlas&path=shelf/1&property=odd%3Dtrue&property=")) == 8
    assert found("q=atlas&type=video") == []


def test_a_long_text_comes_in_pages_that_lose_no_character_and_no_mention(site):
    line = "𝒜 naïve 猫 met <Bo> here. "
    text, first = line * 3000 + "The zeppelin landed.", line.index("<Bo>")
    starts = [first + len(line) * number for number in range(3000)]
    mentions = [
        MentionOutput(at + shift, at + shift + 2, "person", "Bo") for at in starts for shift in (0, 2)
    ]
    file = site.text_of("novel", text, mentions=mentions)

    pages = list(site.pages(f"/console/elements/{file.oid}"))

    assert "".join(page.css_first(".prose").text() for page in pages) == text
    assert [words for page in pages for words in texts(page, ".mention")] == ["<B", "o>"] * 3000
    assert texts(site.read(f"/console/elements/{file.oid}?q=Zeppelin"), ".prose mark") == ["zeppelin"]


def test_thousands_of_frames_are_counted_and_paged(site):
    site.worker("frames", paths=["/film.mp4"])
    film = site.put("/film.mp4", "film")
    site.run("frames", derived=[site.file("frame", str(n), "image/jpeg", index=n) for n in range(2000)])
    last = site.catalog.elements.get(film.oid).derivatives["frame"][-1]

    page = site.read(f"/console/elements/{film.oid}")
    assert texts(page, ".node.rest") == ["frame: 1,999 more"]
    assert len(page.css(".strip img")) == 12
    assert len(site.read(f"/console/elements/{last}").css(".node[aria-current]")) == 1
    listed = site.pages(page.css_first(".node.rest").attributes["href"])
    assert len({tile.attributes["href"] for page in listed for tile in page.css(".tile")}) == 2000


def test_a_big_plan_shows_each_original_once(site):
    site.scan({f"ledger-{number}.txt": b"row %d" % number for number in range(200)}, "ledgers", source="/l")
    pages = list(site.pages(f"/console/erasures/{site.plan(query='ledger').id}?q=ledger"))

    boxes = [box.attributes["value"] for page in pages for box in page.css("[type=checkbox]")]
    assert len(pages) > 1 and len(boxes) == len(set(boxes)) == 200
    assert texts(pages[-1], "#ticked") == ["200 of 200 ticked"]
    assert set(texts(pages[-1], ".why mark")) == {"ledger"}


def test_odd_properties_and_names_neither_break_nor_swell_a_page(site):
    odd = {
        "duration": "long",
        "pageCount": [],
        "items": {"a": None},
        "tags": ["t"] * 5000,
        "essay": "x" * 900_000,
    }
    file = site.put("/odd/photo\u202egpj.exe", properties=odd | {f"z{n}": n for n in range(2000)})

    assert texts(site.read(f"/console/elements/{file.oid}"), "h1") == ["photo<U+202E>gpj.exe"]
    assert site.read("/console/files?path=/odd").css(".tile")
    assert site.read("/console/search?q=exe").css(".result")


def test_a_running_batch_shows_its_progress_and_what_it_waits_for(site):
    site.worker("slow", paths=["/queue/**"])
    site.scan({f"{number}.bin": b"q%d" % number for number in range(4)}, "queue", source="/q", into="/queue")
    site.commit("slow", site.pending("slow")[0])
    site.worker("slow", paths=["/queue/**"], declare={"suspend": True})

    card = site.read("/console/batches/queue").css_first(".batch")
    bar = card.css_first("progress").attributes
    assert int(bar["max"]) - int(bar["value"]) == 3 and int(bar["value"]) > 0
    assert "Waiting: worker slow is suspended." in card.text()


@pytest.mark.parametrize("seed", range(5))
def test_marks_cut_a_text_without_changing_it(seed):
    chance = random.Random(seed)
    for _ in range(200):
        text, offset = "".join(chance.choices("ab 𝒜", k=40)), chance.randrange(10)
        edges = sorted(chance.sample(range(41), 6))
        highlights = list(zip(edges[::2], edges[1::2], strict=True))
        spans = sorted(sorted(chance.sample(range(60), 2)) for _ in range(5))
        mentions = [Mention("", "", start, end, "", "", None, "", None, None) for start, end in spans]

        pieces, covered = marking.pieces(text, offset, mentions, highlights)

        cut = [(letter, run.highlighted) for piece in pieces for run in piece.runs for letter in run.text]
        assert cut == [(it, any(low <= at < high for low, high in highlights)) for at, it in enumerate(text)]
        marked = [piece for piece in pieces if piece.mention]
        assert len(marked) + len(covered) == len(mentions)
        for runs, mention in marked:
            assert (
                "".join(run.text for run in runs)
                == text[max(0, mention.start - offset) : mention.end - offset]
            )
