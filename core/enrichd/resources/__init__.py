"""The DataWorker and GlobBatch resources: the source of the CRDs, the manifest loader and the reference."""

from enrichd.resources.base import API_VERSION, GROUP, VERSION, Scaling, fingerprint
from enrichd.resources.data_worker import DataWorker, DataWorkerSpec, default_workers
from enrichd.resources.glob_batch import GlobBatch, GlobBatchSpec, Source
from enrichd.resources.loader import load_manifests

__all__ = [
    "API_VERSION",
    "GROUP",
    "VERSION",
    "DataWorker",
    "DataWorkerSpec",
    "GlobBatch",
    "GlobBatchSpec",
    "Scaling",
    "Source",
    "default_workers",
    "fingerprint",
    "load_manifests",
]
