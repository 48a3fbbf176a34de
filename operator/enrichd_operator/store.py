"""The operator's copy of the objects that it watches. Events, lists and the answers to writes all feed it."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from enrichd_operator.objects import (
    DEPLOYMENTS,
    EVENTS,
    PODS,
    ROLES,
    VOLUME_FAULTS,
    WATCHED,
    Kind,
    Manifest,
    Role,
)
from enrichd_operator.workloads import Workload


class Store:
    def __init__(self, changed: Callable[[Kind, str], None]) -> None:
        """`changed` hears the kind and the name of each resource that a change concerns."""
        self._changed = changed
        self.objects: dict[Kind, dict[str, Manifest]] = {kind: {} for kind in WATCHED}
        self._pods: defaultdict[tuple[Role, str], set[str]] = defaultdict(set)
        # Remembered for a while, so that a late answer cannot bring an object back.
        self._deleted: dict[tuple[Kind, str], int] = {}

    def put(self, kind: Kind, body: Manifest) -> None:
        if kind is EVENTS and body.get("reason") not in VOLUME_FAULTS:
            return
        name = body["metadata"]["name"]
        known = self.objects[kind].get(name)
        if _version(body) <= (_version(known) if known else self._deleted.get((kind, name), 0)):
            return
        self._drop(kind, name)
        self.objects[kind][name] = _slim(kind, body)
        for owner in _owners(kind, body):
            if kind is PODS:
                self._pods[owner].add(name)
        self._announce(kind, body)

    def remove(self, kind: Kind, body: Manifest) -> None:
        name = body["metadata"]["name"]
        known = self.objects[kind].get(name)
        if not known or _version(known) <= _version(body):
            self._deleted[kind, name] = _version(body)
            self._drop(kind, name)

    def mark(self, kind: Kind) -> list[Manifest]:
        """Call before listing, and pass the result to `replace`."""
        self._deleted = {key: version for key, version in self._deleted.items() if key[0] is not kind}
        return list(self.objects[kind].values())

    def replace(self, kind: Kind, marked: list[Manifest], listed: Iterable[Manifest]) -> None:
        """Takes a fresh list. A watch that starts again says nothing of the deletions that it missed."""
        names = set()
        for body in listed:
            names.add(body["metadata"]["name"])
            self.put(kind, body)
        for body in marked:
            if body["metadata"]["name"] not in names:
                self.remove(kind, body)

    def workload(self, role: Role, name: str) -> Workload:
        pods = [self.objects[PODS][pod] for pod in sorted(self._pods.get((role, name), ()))]
        events = list(self.objects[EVENTS].values()) if pods else []
        return Workload(self.objects[DEPLOYMENTS].get(role.deployment(name)), pods, events)

    def _drop(self, kind: Kind, name: str) -> None:
        if body := self.objects[kind].pop(name, None):
            for owner in _owners(kind, body) if kind is PODS else ():
                self._pods[owner].discard(name)
                if not self._pods[owner]:
                    del self._pods[owner]
            self._announce(kind, body)

    def _announce(self, kind: Kind, body: Manifest) -> None:
        if any(role.kind is kind for role in ROLES):
            self._changed(kind, body["metadata"]["name"])
        for role, name in _owners(kind, body):
            self._changed(role.kind, name)


def _owners(kind: Kind, body: Manifest) -> list[tuple[Role, str]]:
    labels = body["metadata"].get("labels", {}) if kind in (DEPLOYMENTS, PODS) else {}
    return [(role, labels[role.label]) for role in ROLES if role.label in labels]


def _version(body: Manifest) -> int:
    return int(body["metadata"]["resourceVersion"])


def _slim(kind: Kind, body: Manifest) -> Manifest:
    slim = body | {
        "metadata": {key: value for key, value in body["metadata"].items() if key != "managedFields"}
    }
    if kind in (DEPLOYMENTS, PODS):
        slim["spec"] = {"replicas": body["spec"].get("replicas")}
    return slim
