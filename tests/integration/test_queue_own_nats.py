"""NATS as platform teams run it: restarted, clustered, behind TLS and credentials, and too small."""

import asyncio
import base64
import json
import os
import subprocess
from contextlib import asynccontextmanager

import nkeys
import pytest

from enrichd.errors import InvalidInput, Unavailable
from enrichd.queue.nats import NatsQueue, NatsSettings
from support.nats import LEAST_PRIVILEGE, NatsServer, nats_cluster

LIVE = "work.a.live"


@asynccontextmanager
async def connected(url, *, worker=False, **settings):
    queue = await NatsQueue.connect(NatsSettings(url, **settings), worker=worker)
    try:
        yield queue
    finally:
        await queue.close()


async def patiently(step):
    async with asyncio.timeout(90):
        while True:
            try:
                if answer := await step():
                    return answer
            except Unavailable:
                pass
            await asyncio.sleep(0.1)


async def fed(queue, data):
    async def feed():
        await queue.epoch()
        await queue.ensure(LIVE)
        return await queue.publish(LIVE, [data])

    return await patiently(feed)


async def round_trip(feeder, consumer):
    assert await fed(feeder, b"task") >= await feeder.epoch() > 10**15
    taken = await patiently(lambda: consumer.pull(LIVE, 9))
    assert {each.data for each in taken} == {b"task"}
    await consumer.ack(taken)

    async def is_acked():
        return not (await feeder.depth(LIVE)).held

    await patiently(is_acked)


async def test_it_waits_for_a_server_and_a_late_ack_cannot_touch_the_next_stream(tmp_path):
    server = NatsServer(tmp_path)
    async with connected(server.url) as queue:
        with pytest.raises(Unavailable, match="NATS is not connected"):
            await queue.epoch()
        with server:
            before = await fed(queue, b"old")
            held = await queue.pull(LIVE, 1)
            async with connected(server.url) as restarted_catalog:
                assert await restarted_catalog.epoch() == before
            server.restart()
            assert await fed(queue, b"new") > before
            await queue.ack(held)
            assert (await queue.last(LIVE)).data == b"new"


async def test_a_three_node_cluster_outlives_a_node_and_then_all_of_them(tmp_path):
    with nats_cluster(tmp_path) as nodes:
        async with connected(",".join(node.url for node in nodes), replicas=3) as queue:
            await round_trip(queue, queue)
            epoch = await queue.epoch()
            await fed(queue, b"kept")
            nodes[0].kill()
            (kept,) = await patiently(lambda: queue.pull(LIVE, 1))
            assert (kept.data, await patiently(queue.epoch)) == (b"kept", epoch)
            for node in nodes:
                node.kill()
            for node in nodes:
                node.start()
            await round_trip(queue, queue)
            assert await queue.epoch() > epoch


async def test_a_worker_needs_only_to_pull_and_ack(tmp_path):
    with NatsServer(tmp_path, LEAST_PRIVILEGE) as server:
        async with (
            connected(server.url, user="catalog", password="one") as feeder,
            connected(server.url, user="worker", password="two", worker=True) as consumer,
            connected(server.url, user="worker", password="wrong") as stranger,
        ):
            await round_trip(feeder, consumer)
            with pytest.raises(Unavailable, match="Authorization Violation"):
                await stranger.epoch()
    assert "Permissions Violation" not in server.log.read_text()


def certificate(folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tests -addext"
    arguments = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *arguments], check=True, capture_output=True)
    return str(certificate), f'tls {{ cert_file: "{certificate}", key_file: "{key}" }}'


def credentials(folder):
    """An operator, a system account, an account with JetStream and its user, as `nsc` would make them."""

    def new_key(prefix):
        return nkeys.from_seed(bytearray(nkeys.encode_seed(os.urandom(32), prefix)))

    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    def jwt(issuer, subject, kind, **claims):
        body = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "iat": 1}
        parts = [
            {"typ": "JWT", "alg": "ed25519-nkey"},
            body | {"nats": {"type": kind, "version": 2} | claims},
        ]
        signed = b".".join(encoded(json.dumps(part).encode()) for part in parts)
        return (signed + b"." + encoded(issuer.sign(signed))).decode()

    operator, user = new_key(nkeys.PREFIX_BYTE_OPERATOR), new_key(nkeys.PREFIX_BYTE_USER)
    system, account = new_key(nkeys.PREFIX_BYTE_ACCOUNT), new_key(nkeys.PREFIX_BYTE_ACCOUNT)
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = unlimited | dict.fromkeys(["conn", "mem_storage", "streams", "consumer"], -1)
    (file := folder / "user.creds").write_text(
        f"-----BEGIN NATS USER JWT-----\n{jwt(account, user, 'user', **unlimited)}\n"
        "------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n------END USER NKEY SEED------\n"
    )
    config = f"""
        operator: "{jwt(operator, operator, "operator")}"
        system_account: "{system.public_key.decode()}"
        resolver: MEMORY
        resolver_preload {{
            {system.public_key.decode()}: "{jwt(operator, system, "account")}"
            {account.public_key.decode()}: "{jwt(operator, account, "account", limits=limits)}"
        }}"""
    return str(file), config


async def test_tls_with_a_private_ca_and_a_credentials_file(tmp_path):
    (ca, tls), (file, accounts) = certificate(tmp_path), credentials(tmp_path)
    with NatsServer(tmp_path, tls + accounts) as server:
        async with (
            connected(server.url.replace("nats:", "tls:"), ca_file=ca, credentials_file=file) as queue,
            connected(server.url, credentials_file=file) as without_ca,
        ):
            await round_trip(queue, queue)
            with pytest.raises(Unavailable, match=r"certificate verify failed.*ENRICHD_NATS_CA"):
                await without_ca.epoch()


async def test_a_client_that_was_told_to_use_tls_never_talks_in_the_clear(tmp_path):
    ca, _ = certificate(tmp_path)
    with NatsServer(tmp_path) as server:
        for url, settings in [(server.url, {"ca_file": ca}), (server.url.replace("nats:", "tls:"), {})]:
            async with connected(url, **settings) as queue:
                with pytest.raises(Unavailable, match="NATS is not connected"):
                    await queue.epoch()


@pytest.mark.parametrize(
    ("jetstream", "settings", "remedy"),
    [
        ("max_memory_store: 8MB", {}, "max_memory_store.*ENRICHD_NATS_MAX_BYTES"),
        ("max_memory_store: 1GB", {"replicas": 3}, "ENRICHD_NATS_REPLICAS asks for 3"),
        ("max_memory_store: 1GB", {"max_bytes": 1000}, "raise ENRICHD_NATS_MAX_BYTES"),
        (None, {}, "`jetstream` enabled"),
    ],
)
async def test_a_server_that_cannot_hold_the_stream_names_the_setting(tmp_path, jetstream, settings, remedy):
    with NatsServer(tmp_path, jetstream=jetstream) as server:
        async with connected(server.url, **settings) as queue:
            with pytest.raises(Unavailable, match=remedy):
                await queue.epoch()
                await queue.publish(LIVE, [bytes(400)] * 9)


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("ENRICHD_NATS_URL", "", "is not set"),
        ("ENRICHD_NATS_URL", "http://ann:secret@127.0.0.1", "URL is not valid"),
        ("ENRICHD_NATS_REPLICAS", "three", "whole number"),
        ("ENRICHD_NATS_CREDS", "/no/such/file", "not a file"),
        ("ENRICHD_NATS_CA", __file__, "holds no certificate"),
        ("ENRICHD_NAMESPACE", "a.>", "not a valid ENRICHD_NAMESPACE"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, variable, value, message):
    monkeypatch.setenv("ENRICHD_NATS_URL", "nats://127.0.0.1:1")
    monkeypatch.setenv(variable, value)
    with pytest.raises(InvalidInput, match=message) as raised:
        NatsSettings.from_environment().client_options()
    assert "secret" not in str(raised.value)
