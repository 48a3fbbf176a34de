"""Runs a worker on a file that mime-type has seen first, as in a pipeline."""

from enrichd.testing import run_worker
from enrichd_workers.documents.mime_type import MimeType


def run_typed(worker, content, name, **options):
    mime_type = run_worker(MimeType, content, name=name).outcome.mime_type
    return run_worker(worker, content, name=name, mime_type=mime_type, **options)
