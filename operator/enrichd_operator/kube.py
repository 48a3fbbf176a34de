"""The few calls that the operator makes to the API server, on plain JSON."""

# mypy: allow-untyped-calls

import json
import os
from typing import Any, Self

import aiohttp
from kubernetes.aio import client, config
from prometheus_client import Counter

from enrichd.errors import EnrichdError, InvalidInput, error_for
from enrichd_operator.objects import MANAGER, Kind, Manifest

_TIMEOUT_SECONDS = 20
_CONNECTIONS = 16
WRITES = Counter("enrichd_operator_writes", "Writes to the API server.", ["resource"])


class Kube:
    """Serves one namespace. A refusal raises the `EnrichdError` of its status, and silence `Unavailable`."""

    def __init__(self, api: client.ApiClient, namespace: str) -> None:
        self._api = api
        self.namespace = namespace

    @classmethod
    async def connect(cls, namespace: str) -> Self:
        settings = client.Configuration()
        if "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(settings)
        else:
            await config.load_kube_config(os.environ.get("KUBECONFIG"), client_configuration=settings)
        settings.connection_pool_maxsize = _CONNECTIONS
        # Many clusters' CAs lack what Python 3.13 insists on.
        settings.disable_strict_ssl_verification = True
        return cls(client.ApiClient(settings), namespace)

    async def close(self) -> None:
        await self._api.close()

    async def list(self, kind: Kind) -> list[Manifest]:
        selectors = {"labelSelector": kind.label_selector, "fieldSelector": kind.field_selector}
        return list((await self._call("GET", kind, query=selectors))["items"])

    async def get(self, kind: Kind, name: str) -> Manifest:
        return await self._call("GET", kind, name)

    async def create(self, kind: Kind, body: Manifest) -> Manifest:
        return await self._call("POST", kind, body=body)

    async def apply(self, kind: Kind, body: Manifest) -> Manifest:
        name, query = body["metadata"]["name"], {"force": "true"}
        return await self._call("PATCH", kind, name, body, "application/apply-patch+yaml", query)

    async def merge(self, kind: Kind, name: str, patch: Manifest) -> Manifest:
        return await self._call("PATCH", kind, name, patch, "application/merge-patch+json")

    async def replace_status(self, kind: Kind, body: Manifest, status: Manifest) -> Manifest:
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": body["metadata"]["uid"]},
            {"op": "add", "path": "/status", "value": status},
        ]
        name = f"{body['metadata']['name']}/status"
        return await self._call("PATCH", kind, name, patch, "application/json-patch+json")

    async def delete(self, kind: Kind, name: str) -> None:
        await self._call("DELETE", kind, name)

    async def _call(
        self,
        method: str,
        kind: Kind,
        name: str = "",
        body: Any = None,
        content_type: str = "application/json",
        query: dict[str, str] | None = None,
    ) -> Manifest:
        root = "/apis" if "/" in kind.api_version else "/api"
        scope = f"/namespaces/{self.namespace}" if kind.namespaced else ""
        parameters = {key: value for key, value in (query or {}).items() if value}
        if method != "GET":
            WRITES.labels(kind.plural).inc()
        if body is not None:
            parameters["fieldManager"] = MANAGER
        request = await self._api.param_serialize(
            method,
            f"{root}/{kind.api_version}{scope}/{kind.plural}/{name}".removesuffix("/"),
            query_params=list(parameters.items()),
            header_params={"Content-Type": content_type, "Accept": "application/json"},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = await self._api.call_api(*request, _request_timeout=_TIMEOUT_SECONDS)
            answer: Manifest = json.loads(await response.read())
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise error_for(503, f"The API server did not answer ({type(error).__name__}).") from error
        if response.status >= 300:
            raise _refusal(response.status, answer.get("message", ""))
        return answer


def _refusal(status: int, message: str) -> EnrichdError:
    # A misspelt field, though it comes as a 500.
    if message.startswith("failed to create typed patch object"):
        return InvalidInput(message.partition("): ")[2] or message)
    return error_for(503 if status == 429 else status, message)
