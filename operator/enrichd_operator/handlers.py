"""kopf watches, and hands each event to the store. Event handlers write nothing and add no finalizer."""

import ssl
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

import kopf

from enrichd_operator.objects import WATCHED, Kind
from enrichd_operator.store import Store


def registry(store: Store, at_exit: Callable[[], object]) -> kopf.OperatorRegistry:
    handlers = kopf.OperatorRegistry()

    @kopf.on.cleanup(registry=handlers)
    async def clean_up(**_: Any) -> None:
        at_exit()

    for kind in WATCHED:
        kopf.on.event(kind.api_version, kind.plural, id=kind.plural, registry=handlers)(
            _observer(store, kind)
        )
    kopf.on.login(registry=handlers)(login)
    return handlers


class _Connection(kopf.ConnectionInfo):
    def as_ssl_context(self) -> ssl.SSLContext:
        """Many clusters' CAs lack what Python 3.13 insists on. The chain and the host name are still checked."""
        context = super().as_ssl_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context


def login(**arguments: Any) -> kopf.ConnectionInfo | None:
    found = kopf.login_via_client(**arguments)
    return _Connection(**asdict(found)) if found else None


def _observer(store: Store, kind: Kind) -> Callable[..., Awaitable[None]]:
    async def observe(event: kopf.RawEvent, **_: Any) -> None:
        (store.remove if event["type"] == "DELETED" else store.put)(kind, dict(event["object"]))

    return observe


def settings() -> kopf.OperatorSettings:
    chosen = kopf.OperatorSettings()
    chosen.scanning.disabled = True  # Scanning needs rights across the cluster.
    chosen.posting.enabled = False
    # Without both limits a watch can go deaf with no error.
    chosen.watching.server_timeout, chosen.watching.client_timeout = 300, 330
    chosen.watching.connect_timeout = 10
    for kind in WATCHED:
        if kind.label_selector:
            chosen.watching.label_selectors[kind.api_version, kind.plural] = kind.label_selector
        if kind.field_selector:
            chosen.watching.field_selectors[kind.api_version, kind.plural] = kind.field_selector
    return chosen
