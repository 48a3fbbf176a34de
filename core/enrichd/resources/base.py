"""What both kinds of resource share: names, scaling and the fields that shape a pod."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from enrichd.errors import InvalidInput
from enrichd.resources.faults import explain

GROUP = "enrichd.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

# A name becomes a label's value and a token of a NATS subject.
NAME_PATTERN = "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"
NAME_RULE = "Use up to 63 lower-case letters, digits and '-', starting and ending with a letter or a digit."
PIPE_PATTERN = "^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$"

Object = dict[str, JsonValue]
Replicas = Annotated[int, Field(ge=0, le=10_000)]


def fingerprint(*parts: Any) -> str:
    """A short hash of JSON data, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def rules(*checks: tuple[str, str]) -> ConfigDict:
    """Gives a model CEL rules, each with its message, for the API server to check at apply time."""
    validations: JsonValue = [{"rule": rule, "message": message} for rule, message in checks]
    return ConfigDict(json_schema_extra={"x-kubernetes-validations": validations})


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, extra="forbid", frozen=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _null_means_unset(cls, fields: Any) -> Any:
        """As in Kubernetes, where `config:` followed by nothing is no config."""
        if isinstance(fields, dict):
            return {name: value for name, value in fields.items() if value is not None}
        return fields

    def document(self, *names: str) -> dict[str, Any]:
        """The JSON form of the named fields, or of all of them."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True, include=set(names) or None)


class Metadata(Model):
    model_config = ConfigDict(extra="ignore")

    name: str

    @field_validator("name")
    @classmethod
    def _is_a_dns_label(cls, name: str) -> str:
        if not re.fullmatch(NAME_PATTERN, name):
            raise ValueError(f"{name!r} is not a valid name. {NAME_RULE}")
        return name


class Resource(Model):
    api_version: Literal["enrichd.dev/v1alpha1"] = "enrichd.dev/v1alpha1"
    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        """Validates a manifest, or raises `InvalidInput` with a sentence for each faulty field."""
        try:
            return cls.model_validate({key: value for key, value in document.items() if key != "status"})
        except ValidationError as error:
            raise InvalidInput(explain(cls, error)) from None


class PrometheusScaling(Model):
    query: str = Field(min_length=1, description="A PromQL query. The values of its result are added up.")
    target: float = Field(gt=0, description="How much of the query's value one replica takes care of.")


_MINIMUM_FIRST = "minReplicas is above maxReplicas. Lower the one or raise the other."


class Scaling(Model):
    model_config = rules(
        ("!has(self.minReplicas) || self.minReplicas <= self.maxReplicas", _MINIMUM_FIRST),
    )

    min_replicas: Replicas = Field(default=0, description="The fewest replicas. At 0, an idle worker sleeps.")
    max_replicas: Replicas = Field(default=10, ge=1, description="The most replicas.")
    drain_seconds: float = Field(
        default=30, gt=0, description="Run enough replicas to finish the backlog in this time."
    )
    idle_seconds: float = Field(
        default=120, ge=0, description="How long a replica must have been spare before it is removed."
    )
    prometheus: PrometheusScaling | None = Field(
        default=None,
        description="Also scale on a query to the chart's `prometheus.url`. The higher count wins.",
    )

    @model_validator(mode="after")
    def _bounds_are_in_order(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError(_MINIMUM_FIRST)
        return self


class Variable(Model):
    name: str = Field(min_length=1, description="The variable's name.")
    value: str | None = Field(default=None, description="Its value.")
    value_from: Object | None = Field(
        default=None, description="Where its value comes from, as in a container, such as `secretKeyRef`."
    )


class PodFields(Model):
    env: list[Variable] = Field(default=[], description="Environment variables, as in a container.")
    env_from: list[Object] = Field(
        default=[], description="Secrets and ConfigMaps to read into the environment, as in a container."
    )
    resources: Object = Field(
        default={},
        description="Requests and limits, as in a container. They replace the chart's `workers.resources`.",
    )
    pod_template: Object = Field(
        default={},
        description="Merged over the pod's template. Lists of named items merge by name, and the container "
        "is named `worker`.",
    )

    @property
    def plain_env(self) -> dict[str, str]:
        """The variables whose value is written in the resource, which is all that a laptop can read."""
        return {variable.name: variable.value or "" for variable in self.env if not variable.value_from}
