"""What a resource means on a laptop, or why it means nothing there."""

import os
import time
from pathlib import Path

from enrichd.errors import InvalidInput
from enrichd.resources import DataWorker, GlobBatch
from enrichd.runtime.pool import Tenant
from enrichd.wire.control import INPUT_FOLDER_VARIABLE, STANDING_SCANNER, BatchDeclaration


def worker_tenant(worker: DataWorker) -> Tenant:
    if worker.spec.image:
        raise InvalidInput(
            f"DataWorker {worker.name} names an image, which only a cluster can run. "
            "Here, install its package and remove `image`."
        )
    return Tenant(worker.assignment(), _environment(worker))


def scan_plan(batch: GlobBatch) -> tuple[Tenant, BatchDeclaration]:
    """The batch's scanner, and a declaration that asks for a new scan."""
    source = batch.spec.source
    if source and source.volume:
        raise InvalidInput(
            f"GlobBatch {batch.name} reads a volume, which only a cluster has. "
            "Here, write `source: {folder: PATH}`."
        )
    location = source.url if source and source.url else _folder(batch)
    return Tenant(batch.assignment(location), _environment(batch)), batch.declaration(
        location, str(time.time_ns())
    )


def standing_scanner() -> list[DataWorker]:
    """The worker behind `POST /batches`, when there is an input folder for it to read."""
    if not os.environ.get(INPUT_FOLDER_VARIABLE):
        return []
    spec = {"uses": STANDING_SCANNER, "config": {"root": f"${{{INPUT_FOLDER_VARIABLE}}}"}}
    return [DataWorker.parse({"metadata": {"name": STANDING_SCANNER}, "spec": spec})]


def _folder(batch: GlobBatch) -> str:
    name = batch.spec.source.folder if batch.spec.source else os.environ.get(INPUT_FOLDER_VARIABLE)
    if not name:
        raise InvalidInput(
            f"GlobBatch {batch.name} has no source. "
            f"Write `source: {{folder: PATH}}`, or set {INPUT_FOLDER_VARIABLE}."
        )
    folder = Path(name).expanduser().resolve()
    if not folder.is_dir():
        fault = "is not a folder" if folder.exists() else "does not exist"
        raise InvalidInput(f"GlobBatch {batch.name} reads {folder}, which {fault}. Name a folder of files.")
    return str(folder)


def _environment(resource: DataWorker | GlobBatch) -> dict[str, str]:
    """A laptop has no Secrets, so whatever they would give comes from the shell."""
    for variable in resource.spec.env:
        if variable.value_from and variable.name not in os.environ:
            raise InvalidInput(
                f"{resource.kind} {resource.name} takes {variable.name} from `valueFrom`, which only "
                f"a cluster can read. Here, export {variable.name} in your shell."
            )
    return resource.spec.plain_env
