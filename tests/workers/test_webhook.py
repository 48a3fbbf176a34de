from urllib.parse import parse_qs

import pytest

from enrichd import InvalidInput, RetryLater, Unprocessable
from enrichd.testing import run_worker
from enrichd_workers.hooks.webhook import Webhook
from support.receiver import Receiver

TRICKY = 'He said "sí" & left\n{{ 7*7 }} \\ %20 ../x?y#z'


def send(server, text="Hello", path="/hook", original=None, **config):
    config = {"url": server.url + path, **config}
    run_worker(Webhook, text, config=config, dtype="to-english", original_properties=original, name="a.txt")
    return server.requests[-1]


@pytest.fixture
def server():
    with Receiver() as server:
        yield server


def test_by_default_the_element_is_posted_with_a_stable_key(server):
    first, again, other = send(server), send(server), send(server, "Other")
    assert (first.method, first.headers["Content-Type"]) == ("POST", "application/json")
    assert (first.json["element"]["path"], first.json["deleted"]) == ("/a.txt", False)
    assert (
        first.headers["Idempotency-Key"]
        == again.headers["Idempotency-Key"]
        != other.headers["Idempotency-Key"]
    )


def test_values_keep_their_type_and_text_stays_text(server):
    body = {
        "to": "{{ original.properties.to }}",
        "text": "Voicemail: {{ text }}",
        "nested": [{"size": "{{ element.size }}", "items": "{{ original.properties.items }}"}, 7],
        "from": "{{ original.properties.from | default(none) }}",
    }
    request = send(server, TRICKY, original={"to": "+15555550100", "items": [1]}, body=body)
    assert request.json == {
        "to": "+15555550100",
        "text": f"Voicemail: {TRICKY}",
        "nested": [{"size": len(TRICKY.encode()), "items": [1]}, 7],
        "from": None,
    }


def test_text_stays_text_in_a_url_a_form_and_a_plain_body(server):
    request = send(server, TRICKY, "/sms?q={{ text }}", format="form", body={"Body": "{{ text }}"})
    assert parse_qs(request.path.removeprefix("/sms?")) == {"q": [TRICKY]}
    assert parse_qs(request.body.decode()) == {"Body": [TRICKY]}
    assert send(server, TRICKY, format="text", body="{{ text }}").body.decode() == TRICKY


def test_a_secret_from_the_environment_is_sent_without_its_newline(server, monkeypatch):
    monkeypatch.setenv("SMS_TOKEN", "s3cret\n")
    request = send(server, headers={"authorization": "Bearer ${SMS_TOKEN}"})
    assert request.headers["Authorization"] == "Bearer s3cret"


@pytest.mark.parametrize(
    "template", ["{{ original.properties.to }}", "To {{ original.properties.to }}", "{{ text.__class__ }}"]
)
def test_nothing_is_sent_when_a_value_is_missing(server, template):
    with pytest.raises(Unprocessable, match="cannot be filled in"):
        send(server, body={"to": template})
    assert server.requests == []


@pytest.mark.parametrize(
    ("status", "headers", "error", "reason"),
    [
        (429, {"Retry-After": 17}, RetryLater, "fewer requests"),
        (503, {"Retry-After": 17}, RetryLater, "fewer requests"),
        (500, {}, ConnectionError, "answered 500"),
        (401, {}, Unprocessable, "credentials"),
        (307, {"Location": "/elsewhere"}, Unprocessable, "final URL"),
    ],
)
def test_each_answer_ends_the_task_as_it_should(status, headers, error, reason):
    with (
        Receiver(lambda request: (status, headers, {})) as server,
        pytest.raises(error, match=reason) as failure,
    ):
        send(server, path="/hook?token=s3cret")
    assert len(server.requests) == 1
    assert "s3cret" not in str(failure.value)
    assert getattr(failure.value, "seconds", 17) == 17


def test_a_receiver_that_hangs_up_is_tried_again():
    def hang_up(request):
        raise ConnectionResetError

    with Receiver(hang_up) as server, pytest.raises(ConnectionError, match="did not answer"):
        send(server)


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"url": "example.invalid/hook"}, "starts with http"),
        ({"url": "http://{{ text }}/hook"}, "must not choose the host"),
        ({"url": "http://example.invalid{{ text }}"}, "must not choose the host"),
        ({"url": "http://ann:pw@example.invalid/"}, "Authorization header"),
        ({"body": {"a": "{{ txt }}"}}, "uses 'txt'"),
        ({"body": {"a": "{{ text"}}, "not valid"),
        ({"body": '{"a": "{{ text }}"}'}, "as a mapping"),
        ({"headers": {"X-A": "a\r\nX-B: b"}}, "on one line"),
    ],
)
def test_a_bad_config_is_refused_before_any_task(server, config, reason):
    with pytest.raises(InvalidInput, match=reason):
        run_worker(Webhook, "x", config={"url": server.url, **config})
