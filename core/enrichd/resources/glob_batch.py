"""A GlobBatch: the files of a source that match a pattern, taken once or at intervals."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

import msgspec
from pydantic import Field, WithJsonSchema, field_validator, model_validator

from enrichd.caf import check_batch
from enrichd.names import check_path
from enrichd.resources.base import (
    PIPE_PATTERN,
    Model,
    Object,
    PodFields,
    Replicas,
    Resource,
    Scaling,
    fingerprint,
    rules,
)
from enrichd.wire.control import STANDING_SCANNER, Assignment, BatchDeclaration, BatchRequest, scanner_name

_UNIT_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_DURATION = r"^([0-9]+(\.[0-9]+)?[dhms])+$"
_ONE_PLACE = "Give exactly one of volume, url and folder."

Duration = Annotated[str, WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": _DURATION})]


class Source(Model):
    model_config = rules(("[has(self.volume), has(self.url), has(self.folder)].exists_one(x, x)", _ONE_PLACE))

    volume: Object | None = Field(
        default=None,
        description="Any Kubernetes volume, without its name, such as `persistentVolumeClaim`. It is mounted "
        "read-only.",
    )
    sub_path: str | None = Field(
        default=None, description="A folder inside the volume, to read instead of all."
    )
    url: str | None = Field(
        default=None,
        pattern="^s3://[^/]+",
        description="`s3://bucket/prefix`. Give its `AWS_*` variables through `env` or `envFrom`.",
    )
    folder: str | None = Field(
        default=None, min_length=1, description="On a laptop: a folder, relative to the manifest."
    )

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if sum(map(bool, (self.volume, self.url, self.folder))) != 1:
            raise ValueError(_ONE_PLACE)
        if self.sub_path is not None:
            path = PurePosixPath(self.sub_path)
            if not self.volume or path.is_absolute() or ".." in path.parts:
                raise ValueError("subPath is a relative path inside a volume, with no '..', such as 'a/b'.")
        return self


class ScanScaling(Scaling):
    max_replicas: Replicas = Field(
        default=1, ge=1, description="The most replicas. Raise it if several pods can mount the source."
    )
    idle_seconds: float = Field(default=5, ge=0, description=Scaling.model_fields["idle_seconds"].description)


class GlobBatchSpec(PodFields):
    source: Source | None = Field(
        default=None,
        description="Where the files are. Default: the folder in `CAF_GLOB_WORKER_BINARY_DATA_INPUT_FOLDER`, "
        "which is the chart's `inputFolder`.",
    )
    batch_definition: str = Field(
        default="**", min_length=1, description="A Java glob over paths in the source, such as `mail/**.eml`."
    )
    batch_type: str = Field(default="GlobPattern", description="CAF's batch type: `GlobPattern`.")
    task_message_type: str = Field(
        default="DocumentMessage", description="CAF's message type: `DocumentMessage`."
    )
    task_message_params: dict[str, str] | None = Field(
        default=None, description="CAF's `pi:`, `field:`, `newField:` and `cd:` parameters of each message."
    )
    target_pipe: str | None = Field(
        default=None, pattern=PIPE_PATTERN, description="Also send each match to this pipe, as a TaskMessage."
    )
    into: str | None = Field(
        default=None, pattern="^/", description="The catalog folder for the files. Default: `/` and the name."
    )
    interval: Duration | None = Field(
        default=None,
        description="Scan again this long after each scan: seconds, or such as `15m` or `1h30m`.",
    )
    stable_seconds: float | None = Field(
        default=None,
        ge=0,
        le=3600,
        description="How long a file must have rested before it is taken. Default: 1. Raise it for slow uploads.",
    )
    on_missing: Literal["Keep", "Delete"] = Field(
        default="Keep",
        description="What happens to a file that has left the source. `Delete` acts only after a whole, "
        "error-free scan of a source that is not empty.",
    )
    suspend: bool = Field(default=False, description="Pause scanning. The scan resumes where it stopped.")
    scaling: ScanScaling = Field(default=ScanScaling(), description="How many replicas share a scan.")

    @field_validator("into")
    @classmethod
    def _is_a_catalog_folder(cls, into: str) -> str:
        return into if into == "/" else check_path(into.removesuffix("/"))

    @field_validator("interval", mode="before")
    @classmethod
    def _is_a_duration(cls, interval: Any) -> str:
        text = f"{interval}s" if type(interval) in (int, float) else str(interval)
        if not re.fullmatch(_DURATION, text) or _seconds(text) < 1:
            raise ValueError(
                f"{interval!r} is not a time of a second or more. Write one such as 30s, 15m or 1d."
            )
        return text

    @model_validator(mode="after")
    def _is_a_caf_batch(self) -> Self:
        check_batch(self.request())
        return self

    def request(self) -> BatchRequest:
        return BatchRequest(**{name: getattr(self, name) for name in BatchRequest.__struct_fields__})


class GlobBatch(Resource):
    """Takes the files that match a pattern into the catalog, and reports when all their work has ended."""

    kind: Literal["GlobBatch"] = "GlobBatch"
    spec: GlobBatchSpec = GlobBatchSpec()

    @property
    def revision(self) -> str:
        """The scanner's revision."""
        return fingerprint(self.spec.document("source", "stable_seconds", *PodFields.model_fields))

    def assignment(self, location: str) -> Assignment:
        """What the scanner runs, given the folder or the S3 URL at which it finds the source."""
        key = "url" if location.startswith("s3://") else "root"
        literal = re.sub(r"\$(?=\{[A-Za-z_]\w*\})", "$$", location)  # A folder's name reads no variable.
        config = {key: literal, **self.spec.document("stable_seconds")}
        return Assignment(scanner_name(self.name), self.revision, uses=STANDING_SCANNER, config=config)

    def declaration(self, source: str, rescan: str = "") -> BatchDeclaration:
        """`source` identifies the source for good, and any new value of `rescan` starts another scan."""
        spec = self.spec
        return BatchDeclaration(
            **msgspec.structs.asdict(spec.request()),
            source=source,
            into=spec.into or f"/{self.name}",
            revision=self.revision,
            interval_seconds=_seconds(spec.interval) if spec.interval else None,
            on_missing=spec.on_missing,
            suspend=spec.suspend,
            rescan=rescan,
        )


def _seconds(duration: str) -> float:
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(r"([\d.]+)(\w)", duration))
