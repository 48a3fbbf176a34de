"""What the client does when the other end is not a healthy catalog."""

import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from enrichd import Client, errors
from support.processes import free_port
from support.receiver import Receiver

NO_WORKERS = b'HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n{"items":[]}'


@contextmanager
def answering(*answers):
    """A server that gives each connection one of these raw answers, and hangs up."""

    def serve():
        for answer in answers:
            with listener.accept()[0] as connection:
                connection.recv(65536)
                connection.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (400, errors.InvalidInput),
        (401, errors.Unauthorized),
        (404, errors.NotFound),
        (410, errors.Gone),
        (422, errors.InvalidInput),
        (502, errors.Unavailable),
        (503, errors.Unavailable),
    ],
)
def test_a_refusal_raises_the_error_of_its_status_with_its_message(status, kind):
    with (
        Receiver(lambda _: (status, {}, {"detail": "Why."})) as server,
        pytest.raises(kind, match=r"^Why\.$"),
    ):
        Client(server.url).workers.list()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>", "not what enrichd sends"),
        (b"HTTP/1.1 404 Not Found\r\nContent-Length: 6\r\n\r\n<html>", "answered 404 Not Found"),
        (b"HTTP/1.1 302 Found\r\nLocation: /login\r\nContent-Length: 0\r\n\r\n", "answered 302 Found"),
    ],
)
def test_another_kind_of_server_is_named_as_such(answer, message):
    with answering(answer) as url, pytest.raises(errors.EnrichdError, match=message):
        Client(url).workers.list()


def test_a_closed_port_is_unavailable():
    with pytest.raises(errors.Unavailable, match=r"cannot be reached \(Connection refused\)"):
        Client(f"http://127.0.0.1:{free_port()}").workers.list()


def test_a_silent_server_is_unavailable():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(errors.Unavailable, match="in time"):
        Client(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05).workers.list()


def test_a_download_that_is_cut_short_does_not_pass_for_the_whole():
    cut = b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf"
    with answering(cut) as url, pytest.raises(errors.Unavailable, match="broke off"):
        list(Client(url).files.stream("/a"))


def test_a_read_survives_a_connection_that_the_server_dropped():
    with answering(b"", NO_WORKERS) as url:
        assert Client(url).workers.list() == []


def test_a_write_is_never_sent_twice():
    with answering(b"", NO_WORKERS) as url, pytest.raises(errors.Unavailable):
        Client(url).erasures.plan(query="cat")


def test_a_server_behind_a_path_prefix_gets_encoded_paths_and_ascii_headers():
    with Receiver(lambda _: (200, {}, {"oid": "1", "tstamp": "1"})) as server:
        Client(f"{server.url}/enrichd/", "secret\n").files.put(
            "/a b/é?#%.txt", b"x", properties={"名": "é\n"}
        )
    [request] = server.requests
    assert request.path == "/enrichd/files/a%20b/%C3%A9%3F%23%25.txt"
    assert request.headers["Enrichd-Properties"] == '{"\\u540d": "\\u00e9\\n"}'
    assert request.headers["Authorization"] == "Bearer secret"


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://localhost", "http://", "http://ann:pw@localhost"])
def test_an_address_that_is_no_plain_url_is_refused(url):
    with pytest.raises(errors.InvalidInput, match="http://localhost:8080"):
        Client(url)


def test_the_client_and_the_help_load_no_heavy_library():
    script = (
        "import sys; from enrichd import Client; from enrichd.cli import main\n"
        "main(['--help'], standalone_mode=False)\n"
        "print({'pydantic', 'sqlalchemy', 'litestar', 'rich', 'yaml', 'asyncio'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")
