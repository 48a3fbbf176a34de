"""Turns a resource into its Deployments and its declaration to the catalog. It does no I/O."""

import math
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import msgspec
from msgspec.structs import replace

from enrichd.errors import InvalidInput
from enrichd.resources import DataWorker, GlobBatch, Source, fingerprint
from enrichd.resources.base import PodFields
from enrichd.wire.control import Assignment, BatchDeclaration, WorkerDeclaration
from enrichd_operator import built_in
from enrichd_operator.install import Install
from enrichd_operator.objects import (
    CANDIDATE,
    MANAGED_BY,
    MANAGER,
    RESCAN_ANNOTATION,
    REVISION_LABEL,
    SCANNER,
    WORKER,
    Manifest,
    Role,
    merged,
)
from enrichd_operator.scaling import Policy

REVISION_PREFIX = "k8s-"
"""Tells the operator's workers from those that others declared through the API."""

_SOURCE_MOUNT = "/source"
_SECONDS_TO_COMMIT = 30
_LARGEST_ASSIGNMENT = 120 * 1024  # Linux refuses to start a process with a variable of 128 KiB.


@dataclass(frozen=True)
class Desired:
    """Everything that follows from one generation of a resource."""

    declaration: WorkerDeclaration | BatchDeclaration
    policy: Policy
    deployment: Manifest
    candidate: Manifest | None = None
    """Runs the revision in one pod, beside the previous one, until it has registered."""

    @property
    def revision(self) -> str:
        return self.declaration.revision


def desired(body: Manifest, install: Install) -> Desired:
    """Raises `InvalidInput` for a resource that cannot run."""
    return _worker(body, install) if body["kind"] == "DataWorker" else _batch(body, install)


def _worker(body: Manifest, install: Install) -> Desired:
    worker = DataWorker.parse(body)
    spec = worker.spec
    base = install.pod_template
    if built_in.needs_models_image(spec.uses):
        base = merged(base, install.models_pod_template)
    if spec.image:
        base = merged(base, _in_container(image=spec.image))
    # A replica that is told to stop finishes its task, and exits as soon as it has.
    grace = math.ceil(spec.timeout_seconds or built_in.time_limit(spec.uses)) + _SECONDS_TO_COMMIT
    revision, template = _revised(base, spec, worker.assignment(), grace)
    return Desired(
        declaration=replace(worker.declaration(), revision=revision),
        policy=Policy(
            spec.scaling, fixed=spec.replicas, concurrency=spec.concurrency or 1, suspend=spec.suspend
        ),
        deployment=_deployment(body, WORKER, revision, template),
        candidate=_deployment(body, CANDIDATE, revision, template),
    )


def _batch(body: Manifest, install: Install) -> Desired:
    batch = GlobBatch.parse(body)
    source = _source(batch, install)
    base = install.pod_template
    if source.url:
        location = identity = source.url
    else:
        # Not a mount's subPath: the kubelet would create a folder that is missing, and hide the mistake.
        location = str(PurePosixPath(_SOURCE_MOUNT, source.sub_path or ""))
        identity = _identity(source.volume or {}) + location.removeprefix(_SOURCE_MOUNT)
        if not batch.spec.source:
            identity = install.input_folder_path
        mount = {"name": "source", "mountPath": _SOURCE_MOUNT, "readOnly": True}
        volumes = {"spec": {"volumes": [{**(source.volume or {}), "name": "source"}]}}
        base = merged(base, volumes, _in_container(volumeMounts=[mount]))
    # A scan resumes where it was stopped, so its pod needs no time to finish.
    revision, template = _revised(base, batch.spec, batch.assignment(location), _SECONDS_TO_COMMIT)
    # The uid makes a batch that was deleted and applied again scan again.
    rescan = f"{body['metadata']['uid']}/{rescan_of(body)}"
    return Desired(
        declaration=replace(batch.declaration(identity, rescan), revision=revision),
        policy=Policy(batch.spec.scaling, suspend=batch.spec.suspend),
        deployment=_deployment(body, SCANNER, revision, template),
    )


def rescan_of(body: Manifest) -> str:
    return str(body["metadata"].get("annotations", {}).get(RESCAN_ANNOTATION, ""))


def _source(batch: GlobBatch, install: Install) -> Source:
    source = batch.spec.source
    if source and source.folder:
        raise InvalidInput("spec.source.folder is for a laptop. In a cluster, give a volume or a url.")
    if source:
        return source
    if not install.input_folder:
        raise InvalidInput("spec.source is missing. Give a volume or a url, or set the chart's inputFolder.")
    return Source.model_validate(install.input_folder)


def _identity(volume: Manifest) -> str:
    """Names a volume for good: a file keeps its owner, and its tombstone, when mount options change."""
    match volume:
        case {"persistentVolumeClaim": {"claimName": claim}}:
            return f"pvc:{claim}"
        case {"nfs": {"server": server, "path": path}}:
            return f"nfs:{server}:{str(path).rstrip('/')}"
        case {"hostPath": {"path": path}}:
            return f"hostPath:{str(path).rstrip('/')}"
        case {"configMap": {"name": name}}:
            return f"configMap:{name}"
    return f"volume:{fingerprint(volume)}"


def _revised(base: Manifest, spec: PodFields, assignment: Assignment, grace: int) -> tuple[str, Manifest]:
    """The revision and the pod's template. A new image or other chart values make a new revision too."""
    revision = REVISION_PREFIX + fingerprint(assignment.revision, base)
    # Kubernetes would expand `$(NAME)` and `$$` in the value, and so alter the user's code.
    encoded = msgspec.json.encode(replace(assignment, revision=revision)).replace(b"$", rb"\u0024")
    if len(encoded) > _LARGEST_ASSIGNMENT:
        raise InvalidInput(
            "spec.code and spec.config pass 120 KiB together. Put them in an image of your own."
        )
    if spec.resources:
        base = merged(base, _in_container(resources=None), _in_container(resources=spec.resources))
    sources = [*base["spec"]["containers"][0].get("envFrom", []), *spec.env_from]
    template = merged(
        base,
        {"spec": {"terminationGracePeriodSeconds": grace}},
        _in_container(**spec.document("env"), envFrom=sources or None),
        _checked(spec.pod_template),
        _in_container(env=[{"name": "ENRICHD_WORKER", "value": encoded.decode()}]),
    )
    return revision, template


def _checked(overlay: Manifest) -> Manifest:
    if strays := sorted(overlay.keys() - {"metadata", "spec"}):
        raise InvalidInput(f"spec.podTemplate holds only metadata and spec. Move {strays[0]} under its spec.")
    pod = overlay.get("spec", {})
    containers = pod.get("containers", []) if isinstance(pod, dict) else None
    if not isinstance(containers, list) or not all(isinstance(c, dict) and "name" in c for c in containers):
        raise InvalidInput(
            "spec.podTemplate.spec.containers is a list of named containers. Ours is 'worker'."
        )
    return overlay


def _in_container(**fields: Any) -> Manifest:
    return {"spec": {"containers": [{"name": "worker", **fields}]}}


def _deployment(owner: Manifest, role: Role, revision: str, template: Manifest) -> Manifest:
    """Has no `replicas`: that is decided at each pass."""
    name = owner["metadata"]["name"]
    selector = {role.label: name}
    labels = {**selector, MANAGED_BY: MANAGER, REVISION_LABEL: revision}
    # A worker's old pods stay until the new are ready. A scanner's volume may take only one pod at a time.
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": "25%"}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {
            "name": role.deployment(name),
            "labels": labels,
            "ownerReferences": [{**reference_to(owner), "controller": True}],
        },
        "spec": {
            "selector": {"matchLabels": selector},
            "strategy": rolling if role is WORKER else {"type": "Recreate"},
            "revisionHistoryLimit": 1,
            "template": merged(template, {"metadata": {"labels": labels}}),
        },
    }


def reference_to(body: Manifest) -> Manifest:
    metadata = body["metadata"]
    return {
        "apiVersion": body["apiVersion"],
        "kind": body["kind"],
        "name": metadata["name"],
        "uid": metadata["uid"],
    }
