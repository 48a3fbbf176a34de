"""What the chart tells the operator about its install."""

from pydantic import Field

from enrichd.resources.base import Model
from enrichd_operator.objects import Manifest

SETTINGS_VARIABLE = "ENRICHD_OPERATOR"


class Install(Model):
    pod_template: Manifest
    """The template of every worker's pod, with one container named `worker`."""
    models_pod_template: Manifest = {}
    """Merged over it for the built-in workers that need the `models` image."""
    input_folder: Manifest | None = None
    """The source of a GlobBatch that names none: `volume`, and perhaps `subPath`."""
    input_folder_path: str = "/input"
    """The name by which the catalog knows that source, from `POST /batches`."""
    prometheus_url: str = ""
    prometheus_seconds: float = Field(default=5, gt=0)
    metrics_host: str | None = None
    """Every address, unless one is named."""
    metrics_port: int = 9090
