"""The REST API over real HTTP, with no client library in between."""

import json
import socket
import threading
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import quote

import pytest
import schemathesis
import urllib3
from anyio.from_thread import start_blocking_portal
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable

from enrichd.access import SESSION_COOKIE, session_for
from enrichd.api import Tokens, listening
from enrichd.catalog import Catalog
from enrichd.catalog.service import running
from enrichd.queue.memory import MemoryQueue
from support.processes import eventually

pytestmark = pytest.mark.xdist_group("api")


class Api:
    def __init__(self, url):
        self.url = url
        self.pool = urllib3.HTTPConnectionPool(
            "127.0.0.1", int(url.rpartition(":")[2]), maxsize=4, retries=False
        )

    def __call__(self, method, path, body=None, headers=None, *, token="admin", **options):
        if isinstance(body, dict | list):
            body = json.dumps(body)
        signed = {"Authorization": f"Bearer {token}"} if token else {}
        return self.pool.urlopen(method, path, body, signed | (headers or {}), redirect=False, **options)

    def raw(self, request):
        connection = socket.create_connection(("127.0.0.1", self.pool.port), timeout=30)
        connection.sendall(request.replace("\n", "\r\n").encode())
        return connection


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    @asynccontextmanager
    async def served(catalog):
        tokens = Tokens("admin", "reader", "worker")
        async with running(catalog, MemoryQueue()), listening(catalog, tokens, "127.0.0.1", 0) as url:
            yield url

    with (
        closing(Catalog(tmp_path_factory.mktemp("data"))) as catalog,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(served(catalog)) as url,
    ):
        api = Api(url)
        api.catalog = catalog
        yield api


def operations(api):
    for template, methods in api("GET", "/openapi.json").json()["paths"].items():
        for method in methods:
            yield method.upper(), template.replace("{", "").replace("}", "")


def assert_problem(response, status, words):
    assert (response.status, response.headers["content-type"]) == (status, "application/problem+json")
    assert words in response.json()["detail"]


def test_every_route_but_the_probes_needs_a_token(api):
    for token in (None, "wrong"):
        open_routes = {
            path for method, path in operations(api) if api(method, path, token=token).status != 401
        }
        assert open_routes == {"/metrics", "/healthz", "/readyz"}


def test_the_reader_token_cannot_write_and_the_worker_token_only_works(api):
    writes = [(method, path) for method, path in operations(api) if method not in ("GET", "HEAD")]
    assert {api(method, path, token="reader").status for method, path in writes} == {403}
    allowed = {
        path.split("/")[1] for method, path in writes if api(method, path, token="worker").status != 403
    }
    assert allowed == {"work", "blobs", "contents"}
    assert api("GET", "/search?q=a", token="reader").status == 200


def test_the_login_cookie_changes_nothing_without_a_header_that_other_sites_cannot_send(api):
    cookie = {"Cookie": f"{SESSION_COOKIE}={session_for('admin')}"}
    assert api("PUT", "/files/by-cookie", b"x", cookie, token=None).status == 403
    assert api("PUT", "/files/by-cookie", b"x", cookie | {"X-Requested-With": "x"}, token=None).status == 200


@pytest.mark.parametrize(
    "name", ["a b+c.txt", "100%25.txt", "q?#.txt", "new\nline", "日本/é", "<b>", "back\\slash", " "]
)
def test_any_name_comes_back_as_it_was_put(api, name):
    assert api("PUT", f"/files/names/{quote(name)}", name.encode()).json()["path"] == f"/names/{name}"
    assert api("GET", f"/files/names/{quote(name)}").data == name.encode()
    assert len(api("GET", f"/elements?path=/names/{quote(name)}").json()["items"]) == 1


def test_properties_and_attachments_travel_in_headers(api):
    film = api("PUT", "/files/film.mp4", b"film", {"Enrichd-Properties": '{"título": "Ñ"}'.encode()}).json()
    derived = {"oid": film["oid"], "tstamp": film["tstamp"], "dtype": "lyrics"}
    lyrics = api(
        "PUT", "/files/film.lyrics.txt", "¡olé!".encode(), {"Enrichd-Derived": json.dumps(derived)}
    ).json()
    assert (film["properties"], film["derived"], lyrics["derived"]) == ({"título": "Ñ"}, None, derived)
    assert api("GET", f"/derived/{film['oid']}/").json() == {"items": [lyrics], "next": None}
    assert [hit["oid"] for hit in api("GET", "/search?q=ole").json()["items"]] == [film["oid"]]
    named = api("PUT", f"/elements/{film['oid']}/properties/a%2Fb", "null").json()
    assert named["properties"] == {"título": "Ñ", "a/b": None}
    stale = json.dumps(derived | {"tstamp": "0" * 16})
    assert_problem(api("PUT", "/files/late.txt", b"x", {"Enrichd-Derived": stale}), 409, "source has changed")


@pytest.mark.parametrize("size", [100, 3_000_000])
def test_ranges_and_conditions(api, size):
    data, path = bytes(range(100)) * (size // 100), f"/files/ranged-{size}"
    chunks = (data[start : start + 70_001] for start in range(0, size, 70_001))
    tag = api("PUT", path, chunks, chunked=True).headers["ETag"]
    for asked, expected in (("5-9", data[5:10]), ("7-", data[7:]), ("-3", data[-3:]), ("0-99999999", data)):
        response = api("GET", path, None, {"Range": f"bytes={asked}"})
        assert (response.status, response.data) == (206, expected)
    assert api("GET", path, None, {"Range": f"bytes={size}-"}).status == 416
    assert api("GET", path, None, {"Range": "bytes=0-1", "If-Range": '"other"'}).data == data
    assert api("HEAD", path).headers["Content-Length"] == str(size)
    assert api("GET", path, None, {"If-None-Match": tag}).status == 304
    assert api("PUT", path, b"new", {"If-Match": tag}).status == 200
    assert_problem(api("PUT", path, b"newer", {"If-Match": tag}), 412, "If-Match")


@pytest.mark.parametrize("mime_type", ["text/html", "image/svg+xml", "application/xhtml+xml", "text/xml"])
def test_uploaded_pages_cannot_run_as_ours(api, mime_type):
    ref = api("PUT", f"/files/page/{mime_type}", b"<script>1</script>", {"Content-Type": mime_type}).json()[
        "ref"
    ]
    for path in (f"/files/page/{mime_type}", f"/storage/partial/{ref}"):
        headers = api("GET", path).headers
        assert headers["Content-Security-Policy"].startswith("sandbox;")
        assert (headers["Content-Disposition"].split(";")[0], headers["X-Content-Type-Options"]) == (
            "attachment",
            "nosniff",
        )


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("PUT", "/files/a/%2E%2E/b", b"x", 400, "'..'"),
        ("PUT", "/files/a//b", b"x", 400, "empty"),
        ("PUT", "/files/a/", b"x", 400, "empty"),
        ("PUT", "/files/a%FF", b"x", 400, "not UTF-8"),
        ("GET", "/search?q=a%00", None, 400, "NUL"),
        ("GET", "/search?q=a&limit=0", None, 400, "limit"),
        ("GET", "/elements/nonsense", None, 400, "16 hex digits"),
        ("GET", "/elements/0000000000000001", None, 404, "no element"),
        ("GET", "/notifications?after=7000000000000000", None, 410, "after=now"),
        ("GET", "/notifications?action=made", None, 400, "created"),
        ("POST", "/erasures", b"{bad", 400, "not JSON"),
        ("POST", "/erasures", b'{"querry": "x"}', 400, "querry"),
        ("POST", "/erasures", b"{}", 400, "either"),
        pytest.param(
            "POST", "/elements", b'[{"properties": {"a": ' + b"[" * 100_000, 400, "nested", id="deep"
        ),
        pytest.param(
            "PUT",
            "/elements/0000000000000001/properties/a",
            b'"' + b"x" * 2**21 + b'"',
            400,
            "derived file",
            id="large",
        ),
        ("POST", "/batches", b'\xef\xbb\xbf{"batchDefinition": "[a"}', 400, "["),
    ],
)
def test_bad_requests_are_told_what_is_wrong(api, method, path, body, status, words):
    assert_problem(api(method, path, body), status, words)


@pytest.mark.parametrize("start", ["POST /elements", "PUT /files/huge"])
def test_dots_and_oversized_bodies_are_refused_before_they_are_read(api, start):
    signed = "HTTP/1.1\nHost: x\nAuthorization: Bearer admin"
    with api.raw(f"{start} {signed}\nContent-Length: {10**12}\n\n") as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    with api.raw(f"PUT /files/../etc {signed}\nContent-Length: 0\n\n") as connection:
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_an_upload_that_is_cut_short_leaves_nothing(api):
    def reserved():
        with api.catalog.ledger.read() as sql:
            return sql.column("SELECT ref FROM loose_blobs WHERE due > 0")

    with api.raw(
        "PUT /files/cut HTTP/1.1\nHost: x\nAuthorization: Bearer admin\nContent-Length: 99000000\n\n"
    ) as connection:
        connection.sendall(b"x" * 20_000_000)
        (key,) = eventually(reserved)
    eventually(lambda: not reserved() and not list(api.catalog.data.glob(f"blobs/*/{key}*")))
    assert api("GET", "/files/cut").status == 404


def test_a_long_poll_answers_when_a_change_comes(api):
    cursor = api("GET", "/notifications/?after=now").json()["next"]
    threading.Timer(0.2, api, ["PUT", "/files/polled/a", b"a"]).start()
    (change,) = api("GET", f"/notifications?after={cursor}&wait=100&path=/polled").json()["items"]
    assert (change["action"], change["path"]) == ("created", "/polled/a")


def test_events_resume_from_the_last_id(api):
    def first_event(headers):
        response = api(
            "GET",
            "/notifications?path=/streamed",
            None,
            {"Accept": "text/event-stream"} | headers,
            preload_content=False,
        )
        for chunk in response.read_chunked():
            fields = dict(line.split(": ", 1) for line in chunk.decode().splitlines() if line)
            if "data" in fields:
                response.close()
                return fields["id"], json.loads(fields["data"])["path"]
        raise AssertionError("The stream ended.")

    api("PUT", "/files/streamed/1", b"1")
    cursor, first = first_event({})
    threading.Timer(0.2, api, ["PUT", "/files/streamed/2", b"2"]).start()
    assert (first, first_event({"Last-Event-ID": cursor})[1]) == ("/streamed/1", "/streamed/2")


def test_metrics_name_routes_and_never_paths(api):
    api("PUT", "/files/private-name", b"x")
    api("GET", "/private-name")
    text = api("GET", "/metrics", token=None).data.decode()
    assert 'enrichd_http_requests_total{method="PUT",route="/files/{path}",status="200"}' in text
    assert "private-name" not in text


def test_generated_requests_find_no_server_error(api):
    oid = api("PUT", "/files/fuzzed.txt", b"fuzzed").json()["oid"]
    api("PUT", "/workers/known", {"revision": "1"})
    api("POST", "/work/known/register", {"revision": "1", "handles": {}})
    real = {"oid": oid, "worker": "known"}
    tried = 0
    for result in schemathesis.openapi.from_url(f"{api.url}/openapi.json").get_all_operations():
        operation = result.ok()
        for mode in schemathesis.GenerationMode:

            @settings(
                max_examples=5,
                derandomize=True,
                database=None,
                deadline=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            @given(operation.as_strategy(generation_mode=mode))
            def call(case):
                nonlocal tried
                tried += 1
                if case.query:
                    case.query.pop("wait", None)
                if tried % 2 and case.path_parameters and case.method != "DELETE":
                    case.path_parameters = {
                        name: real.get(name, value) for name, value in case.path_parameters.items()
                    }
                response = case.call(headers={"Authorization": "Bearer admin"})
                assert response.status_code < 500, case.as_curl_command()

            with suppress(Unsatisfiable):  # Some routes have nothing that could be wrong.
                call()
    assert tried > 200


def test_a_server_url_with_a_final_slash_gives_the_same_path(api):
    request = (
        "PUT //files/doubled/a.txt HTTP/1.1\nHost: x\nAuthorization: Bearer admin\nContent-Length: 1\n\na"
    )
    with api.raw(request) as connection:
        assert b" 200 " in connection.recv(100)
    assert api("GET", "/files/doubled/a.txt").data == b"a"


def test_a_file_that_is_replaced_during_a_get_is_served_and_not_missing(api, monkeypatch):
    api("PUT", "/files/racing", b"old")
    read = api.catalog.files.read

    def replace_and_read(*arguments):
        api.catalog.files.put("/racing", [b"new"])
        return read(*arguments)

    monkeypatch.setattr(api.catalog.files, "read", replace_and_read)
    assert api("GET", "/files/racing").data == b"new"


def test_a_value_may_have_a_byte_order_mark_and_a_filter_may_repeat_its_name(api):
    oid = api("PUT", "/files/tagged", b"tagged").json()["oid"]
    assert api("PUT", f"/elements/{oid}/properties/pets", b'\xef\xbb\xbf["cat", "dog"]').status == 200
    for first, count in (("cat", 1), ("bird", 0)):
        assert len(api("GET", f"/search?property=pets={first}&property=pets=dog").json()["items"]) == count
