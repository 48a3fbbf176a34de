"""Kubernetes objects as plain JSON, and the names and labels that the operator gives to its own."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from enrichd.resources import API_VERSION, GROUP

Manifest = dict[str, Any]

MANAGER = "enrichd-operator"
MANAGED_BY = "app.kubernetes.io/managed-by"
REVISION_LABEL = f"{GROUP}/revision"
RESCAN_ANNOTATION = f"{GROUP}/rescan"


@dataclass(frozen=True)
class Kind:
    api_version: str
    plural: str
    label_selector: str = ""
    field_selector: str = ""
    namespaced: bool = True


DATA_WORKERS = Kind(API_VERSION, "dataworkers")
GLOB_BATCHES = Kind(API_VERSION, "globbatches")
DEPLOYMENTS = Kind("apps/v1", "deployments", label_selector=f"{MANAGED_BY}={MANAGER}")
PODS = Kind("v1", "pods", label_selector=f"{MANAGED_BY}={MANAGER}")
# A pod's own status does not say that a volume cannot be attached or mounted. The first fault causes the second.
VOLUME_FAULTS = ("FailedAttachVolume", "FailedMount")
# A selector cannot name two reasons, so the store leaves out the other warnings.
EVENTS = Kind("v1", "events", field_selector="type=Warning,involvedObject.kind=Pod")
SECRETS = Kind("v1", "secrets")
DEFINITIONS = Kind("apiextensions.k8s.io/v1", "customresourcedefinitions", namespaced=False)
WATCHED = (DATA_WORKERS, GLOB_BATCHES, DEPLOYMENTS, PODS, EVENTS)


@dataclass(frozen=True)
class Role:
    """What a Deployment is for. It and its pods carry `label`, whose value is the resource's name."""

    word: str
    kind: Kind

    @property
    def label(self) -> str:
        return f"{GROUP}/{self.word}"

    def deployment(self, name: str) -> str:
        return f"enrichd-{self.word}-{name}"


WORKER = Role("worker", DATA_WORKERS)
CANDIDATE = Role("candidate", DATA_WORKERS)
SCANNER = Role("batch", GLOB_BATCHES)
ROLES = (WORKER, CANDIDATE, SCANNER)


@dataclass(frozen=True)
class Cause:
    """Why something is so: one CamelCase word, and a message for people."""

    reason: str
    message: str


@dataclass(frozen=True)
class Delay(Cause):
    """A cause that often passes by itself, as when a node is being added."""

    since: datetime


def revision_of(manifest: Manifest | None) -> str | None:
    return manifest["metadata"].get("labels", {}).get(REVISION_LABEL) if manifest else None


def merged(base: Any, *overlays: Any) -> Any:
    """Merges mappings by key and lists of named items by name. Null removes a key; all else replaces."""
    for overlay in overlays:
        if isinstance(overlay, dict):
            base = base if isinstance(base, dict) else {}
            changed = {key: merged(base.get(key), value) for key, value in overlay.items()}
            base = {key: value for key, value in (base | changed).items() if value is not None}
        elif _is_named(base) and _is_named(overlay):
            base = _merged_by_name(base, overlay)
        else:
            base = overlay
    return base


def _is_named(items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, dict) and "name" in item for item in items)


def _merged_by_name(base: list[Manifest], overlay: list[Manifest]) -> list[Manifest]:
    # One volume may be mounted twice, so a mount is known by its path.
    items = {str(item.get("mountPath", item["name"])): item for item in base}
    for item in overlay:
        key = str(item.get("mountPath", item["name"]))
        # A variable or a volume has one source, so only containers merge with their namesakes.
        items[key] = merged(items[key], item) if "image" in items.get(key, {}) else item
    return list(items.values())
