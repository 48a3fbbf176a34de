"""Brings one resource's Deployments, declaration and status in line with its spec. A pass that finds them so
writes nothing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from enrichd.errors import Conflict, EnrichdError, Forbidden, InvalidInput, NotFound
from enrichd.wire.control import BatchStatus, WorkerStatus, scanner_name
from enrichd_operator import manifests, reports
from enrichd_operator.figures import CatalogView
from enrichd_operator.install import Install
from enrichd_operator.kube import Kube
from enrichd_operator.objects import (
    CANDIDATE,
    DATA_WORKERS,
    DEPLOYMENTS,
    EVENTS,
    MANAGER,
    SCANNER,
    WORKER,
    Cause,
    Kind,
    Manifest,
    Role,
    merged,
    revision_of,
)
from enrichd_operator.rollout import roll
from enrichd_operator.scaling import History, Policy, decide
from enrichd_operator.store import Store
from enrichd_operator.workloads import Workload

_REFUSAL_SECONDS = 10  # Until something that was refused is offered again.
_FIGURES_SECONDS = 2  # Between writes of a status in which only the figures moved.
_ENDED_BATCH_SECONDS = 10  # Between looks at a batch that has ended, while its scanner is quiet.

_NOT_DECLARED = Cause("NotDeclared", "The catalog has not accepted this resource yet.")
_NOT_QUERIED = Cause("Querying", "Prometheus has not been asked yet.")


@dataclass(frozen=True)
class Surroundings:
    install: Install
    kube: Kube
    store: Store
    catalog: CatalogView
    queries: dict[str, float | Cause]


@dataclass(frozen=True)
class _Refusal:
    offer: object
    cause: Cause
    until: float


class Reconciler:
    def __init__(self, kind: Kind, name: str, world: Surroundings) -> None:
        self._kind, self._name, self._world = kind, name, world
        self._role = WORKER if kind is DATA_WORKERS else SCANNER
        self.worker_name = name if kind is DATA_WORKERS else scanner_name(name)
        self._history = History()
        self._read: object = None
        self._desired: manifests.Desired | None = None
        self._invalid: Cause | None = None
        self._declared: object = None
        # Each Deployment as it was applied, with the uid and generation that it keeps until it is edited.
        self._applied: dict[Role, tuple[Manifest, str, int]] = {}
        self._refusals: dict[object, _Refusal] = {}
        self._batch: tuple[BatchStatus, WorkerStatus, float] | None = None
        self._reported_at = 0.0

    @property
    def policy(self) -> Policy:
        return self._desired.policy if self._desired else Policy()

    async def reconcile(self, body: Manifest) -> None:
        self._read_spec(body)
        catalog = self._world.catalog
        if catalog.current:
            await self._declare()
        elif not catalog.outage:
            return
        worker = catalog.outage or catalog.workers.get(self.worker_name) or _NOT_DECLARED
        found = await self._deploy(worker)
        if self._role is WORKER:
            status = reports.worker_status(body, found, datetime.now(UTC))
        else:
            batch = await self._batch_status(worker) if isinstance(worker, WorkerStatus) else None
            status = reports.batch_status(body, replace(found, batch=batch), datetime.now(UTC))
        await self._report(body, status)

    def _read_spec(self, body: Manifest) -> None:
        """An invalid spec leaves the last valid one in force."""
        version = body["metadata"]["uid"], body["metadata"]["generation"], manifests.rescan_of(body)
        if version != self._read:
            try:
                self._desired, self._invalid = manifests.desired(body, self._world.install), None
            except InvalidInput as error:
                self._invalid = Cause("InvalidSpec", str(error))
            self._read = version

    async def _declare(self) -> None:
        if not self._desired:
            return
        declaration, catalog = self._desired.declaration, self._world.catalog
        known = catalog.workers.get(self.worker_name)
        if declaration == self._declared and known and known.revision == declaration.revision:
            self._refusals.pop(catalog, None)
        elif self._may_offer(catalog, declaration):
            with self._noting_refusal(catalog, declaration, "Refused"):
                await catalog.declare(self._name, declaration)
                self._declared, self._batch = declaration, None

    async def _deploy(self, worker: WorkerStatus | Cause) -> reports.Findings:
        desired, policy, now = self._desired, self.policy, time.monotonic()
        known = worker if isinstance(worker, WorkerStatus) else None
        main = self._world.store.workload(self._role, self._name)
        candidate = self._world.store.workload(CANDIDATE, self._name) if self._role is WORKER else Workload()
        previous = self._applied[self._role][0] if self._role in self._applied else None
        rollout = roll(
            desired,
            serving=revision_of(previous or main.deployment),
            worker=known,
            main=main,
            candidate=candidate,
        )
        current = 1 if main.replicas is None else main.replicas
        query = policy.scaling.prometheus
        decision = decide(
            policy,
            current=current,
            load=self._history.load(worker, now),
            query=self._world.queries.get(query.query, _NOT_QUERIED) if query else None,
            registered=not known or known.registered_revision == rollout.revision,
        )
        replicas = self._history.steadied(decision, policy, current=current, now=now)
        manifest = desired.deployment if desired and desired.revision == rollout.revision else previous
        await self._ensure(self._role, main, manifest, replicas)
        if rollout.candidate and desired:
            await self._ensure(CANDIDATE, candidate, desired.candidate, 1)
        else:
            await self._remove(CANDIDATE, candidate)
        return reports.Findings(
            revision=desired.revision if desired else None,
            serving=rollout.revision,
            fault=self._invalid or next((refusal.cause for refusal in self._refusals.values()), None),
            worker=worker,
            decision=decision,
            replicas=replicas if manifest or main.deployment else 0,
            main=main,
            candidate=candidate,
        )

    async def _ensure(self, role: Role, workload: Workload, manifest: Manifest | None, replicas: int) -> None:
        """With no manifest, as for a previous revision after a restart, it only sets the replicas."""
        kube, store, observed = self._world.kube, self._world.store, workload.deployment
        if observed and "deletionTimestamp" in observed["metadata"]:
            return
        labelled = revision_of(observed) == revision_of(manifest)
        if observed and labelled and self._applied.get(role) == (manifest, *_edition(observed)):
            self._refusals.pop(role, None)
        elif manifest and self._may_offer(role, manifest):
            with self._noting_refusal(role, manifest, "DeploymentRefused"):
                observed = await kube.apply(DEPLOYMENTS, merged(manifest, {"spec": {"replicas": replicas}}))
                self._applied[role] = (manifest, *_edition(observed))
                store.put(DEPLOYMENTS, observed)
        if observed and observed["spec"]["replicas"] != replicas:
            scaled = await kube.merge(
                DEPLOYMENTS, role.deployment(self._name), {"spec": {"replicas": replicas}}
            )
            if role in self._applied:
                applied, uid, generation = self._applied[role]
                self._applied[role] = (applied, uid, generation + 1)
            store.put(DEPLOYMENTS, scaled)

    async def _remove(self, role: Role, workload: Workload) -> None:
        self._refusals.pop(role, None)
        if workload.deployment:
            with suppress(NotFound):
                await self._world.kube.delete(DEPLOYMENTS, role.deployment(self._name))
            self._world.store.remove(DEPLOYMENTS, workload.deployment)

    def _may_offer(self, to: object, offer: object) -> bool:
        refusal = self._refusals.get(to)
        return not refusal or refusal.offer != offer or time.monotonic() > refusal.until

    @contextmanager
    def _noting_refusal(self, by: object, offer: object, reason: str) -> Iterator[None]:
        try:
            yield
            self._refusals.pop(by, None)
        except (InvalidInput, Conflict, Forbidden) as error:
            self._refusals[by] = _Refusal(
                offer, Cause(reason, str(error)), time.monotonic() + _REFUSAL_SECONDS
            )

    async def _batch_status(self, scanner: WorkerStatus) -> BatchStatus | None:
        if not self._desired or self._declared != self._desired.declaration:
            return None
        if self._batch:
            batch, seen, until = self._batch
            if batch.state != "running" and seen == scanner and time.monotonic() < until:
                return batch
        batch = await self._world.catalog.batch(self._name)
        self._batch = batch, scanner, time.monotonic() + _ENDED_BATCH_SECONDS
        return batch

    async def _report(self, body: Manifest, status: Manifest) -> None:
        before, now = body.get("status"), time.monotonic()
        urgent = reports.headline(status) != reports.headline(before)
        if status == before or not (urgent or now - self._reported_at > _FIGURES_SECONDS):
            return
        self._world.store.put(self._kind, await self._world.kube.replace_status(self._kind, body, status))
        self._reported_at = now
        for severity, cause in reports.events(before, status):
            with suppress(EnrichdError):  # An event is a courtesy; the status has the facts.
                await self._world.kube.create(EVENTS, _event(body, severity, cause))


def _edition(deployment: Manifest) -> tuple[str, int]:
    return deployment["metadata"]["uid"], deployment["metadata"]["generation"]


def _event(body: Manifest, severity: str, cause: Cause) -> Manifest:
    now = reports.timestamp(datetime.now(UTC))
    return {
        "metadata": {"generateName": f"{body['metadata']['name']}."},
        "involvedObject": {**manifests.reference_to(body), "namespace": body["metadata"]["namespace"]},
        "type": severity,
        "reason": cause.reason,
        "message": cause.message,
        "source": {"component": MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
