"""Writes the files that are made from the resource models: `python -m enrichd_operator.generate`."""

import json
from collections.abc import Iterator
from pathlib import Path

import yaml

from enrichd_operator.crds import definitions
from enrichd_operator.objects import Manifest

_NOTICE = "Generated from core/enrichd/resources by `python -m enrichd_operator.generate`. Do not edit."
_INTRODUCTION = """# Resources

The fields of DataWorker and GlobBatch, in `enrichd.dev/v1alpha1`. `kubectl explain dataworker.spec` shows
the same text. The same manifests run on a laptop with `enrichd run -f`, which passes over the fields that
concern pods. [Kubernetes](kubernetes.md) has examples and the conditions; [Scaling](scaling.md) explains
`scaling`.
"""


def generated() -> dict[str, str]:
    """Each file's content, by its path in the project."""
    files = {}
    reference = [f"<!-- {_NOTICE} -->\n{_INTRODUCTION}"]
    for definition in definitions():
        text = f"# {_NOTICE}\n" + yaml.safe_dump(
            json.loads(json.dumps(definition)), sort_keys=False, width=110
        )
        for folder in ("crds", "helm/enrichd/crds"):
            files[f"{folder}/{definition['spec']['names']['plural']}.yaml"] = text
        reference.extend(_sections(definition["spec"]))
    return files | {"docs/resources.md": "\n".join(reference)}


def _sections(spec: Manifest) -> Iterator[str]:
    schema, names = spec["versions"][0]["schema"]["openAPIV3Schema"], spec["names"]
    yield f"## {names['kind']}\n\n{schema['description']} Short name: `{names['shortNames'][0]}`.\n"
    for part in ("spec", "status"):
        header = [f"| `{part}.` | Type | Default | Meaning |", "|---|---|---|---|"]
        yield "\n".join([*header, *_rows(schema["properties"][part], ""), ""])


def _rows(schema: Manifest, prefix: str) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        default = (
            f"`{json.dumps(field['default'])}`".replace('"', "") if field.get("default", {}) != {} else ""
        )
        required = "required" if name in schema.get("required", ()) else ""
        yield f"| `{prefix}{name}` | {_type(field)} | {default or required} | {field['description']} |"
        yield from _rows(field, f"{prefix}{name}.")
        yield from _rows(field.get("items", {}), f"{prefix}{name}[].")


def _type(field: Manifest) -> str:
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    return (
        f"list of {_type(field['items'])}"
        if "items" in field
        else str(field.get("type", "integer or string"))
    )


if __name__ == "__main__":
    for path, content in generated().items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content)
