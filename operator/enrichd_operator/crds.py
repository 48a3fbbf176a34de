"""Builds the CustomResourceDefinitions from the resource models."""

from typing import Any

from pydantic import BaseModel

from enrichd.resources import GROUP, VERSION, DataWorker, GlobBatch
from enrichd.resources.base import NAME_PATTERN, NAME_RULE
from enrichd.resources.status import DataWorkerStatus, GlobBatchStatus
from enrichd_operator.objects import DATA_WORKERS, GLOB_BATCHES, Kind, Manifest


def definitions() -> list[Manifest]:
    scale = {
        "specReplicasPath": ".spec.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.selector",
    }
    worker_columns = [
        *_condition_columns("Ready"),
        *_count_columns("replicas", "backlog", "done", "failed"),
        _column("Scaling", _condition("ScalingActive", "reason"), wide=True),
        _column("Uses", ".spec.uses", wide=True),
        _column("Message", _condition("Ready", "message"), wide=True),
    ]
    batch_columns = [
        *_condition_columns("Complete"),
        *_count_columns("matched", "ingested", "unchanged", "failed", "pending"),
        *_count_columns("missing", "skipped", wide=True),
        _column("Message", _condition("Complete", "message"), wide=True),
    ]
    return [
        _definition(DataWorker, DataWorkerStatus, DATA_WORKERS, "dw", worker_columns, scale=scale),
        _definition(GlobBatch, GlobBatchStatus, GLOB_BATCHES, "gb", batch_columns),
    ]


def _definition(
    model: type[BaseModel],
    status: type[BaseModel],
    kind: Kind,
    short_name: str,
    columns: list[Manifest],
    **subresources: Manifest,
) -> Manifest:
    whole = schema_of(model)
    schema = {
        "type": "object",
        "description": whole["description"],
        "properties": {
            "spec": whole["properties"]["spec"] | {"description": "What is wanted."},
            # With this default, kstatus sees that a new resource has not been looked at yet.
            "status": schema_of(status)
            | {"description": "What was found.", "default": {"observedGeneration": -1}},
        },
        "x-kubernetes-validations": [
            {"rule": f"self.metadata.name.matches('{NAME_PATTERN}')", "message": NAME_RULE}
        ],
    }
    if "spec" in whole["required"]:
        schema["required"] = ["spec"]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": model.__name__,
                "plural": kind.plural,
                "singular": model.__name__.lower(),
                "shortNames": [short_name],
                "categories": ["enrichd"],
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}, **subresources},
                    "additionalPrinterColumns": [
                        *columns,
                        _column("Age", ".metadata.creationTimestamp", "date"),
                    ],
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


def schema_of(model: type[BaseModel]) -> Manifest:
    """The model's JSON schema, in the structural form that the API server insists on."""
    schema = model.model_json_schema()
    shared = schema.pop("$defs", {})
    # A key of `handles` replaces the class's own, so the API server must not fill any in.
    for field in shared.get("Handles", {}).get("properties", {}).values():
        del field["default"]
    return _structural(schema, shared)


def _structural(schema: Manifest, shared: dict[str, Manifest]) -> Manifest:
    schema = dict(schema)
    if "anyOf" in schema:  # Only ever `X | None`, and Kubernetes drops a null by itself.
        (inner,) = (option for option in schema.pop("anyOf") if option.get("type") != "null")
        return _structural(inner | schema, shared)
    if "$ref" in schema:
        return _structural(shared[schema.pop("$ref").rpartition("/")[2]] | schema, shared)
    for unwanted in ("title", "const"):
        schema.pop(unwanted, None)
    if isinstance(schema.get("default"), dict) and "properties" in schema:
        schema["default"] = {}  # The fields' own defaults then apply.
    elif schema.get("default") in (None, [], {}):
        schema.pop("default", None)
    if "exclusiveMinimum" in schema:
        schema |= {"minimum": schema["exclusiveMinimum"], "exclusiveMinimum": True}
    if "items" in schema:
        schema["items"] = _structural(schema["items"], shared)
    if "properties" in schema:
        schema["properties"] = {
            name: _structural(field, shared) for name, field in schema["properties"].items()
        }
    values: Any = schema.pop("additionalProperties", None)
    if values and _structural(values, shared):
        schema["additionalProperties"] = _structural(values, shared)
    elif values:
        schema["x-kubernetes-preserve-unknown-fields"] = True
    return schema


def _condition(name: str, field: str) -> str:
    return f'.status.conditions[?(@.type=="{name}")].{field}'


def _condition_columns(name: str) -> list[Manifest]:
    return [_column(name, _condition(name, "status")), _column("Reason", _condition(name, "reason"))]


def _count_columns(*fields: str, wide: bool = False) -> list[Manifest]:
    return [_column(field.capitalize(), f".status.{field}", "integer", wide=wide) for field in fields]


def _column(name: str, path: str, kind: str = "string", *, wide: bool = False) -> Manifest:
    return {"name": name, "type": kind, "jsonPath": path, **({"priority": 1} if wide else {})}
