"""The chart's hook, run before each install and upgrade: `python -m enrichd_operator.setup`.

It does two things that Helm cannot: upgrade the CRDs, and make secrets that no later render changes.
"""

import argparse
import asyncio
import os
import secrets

from enrichd.errors import EnrichdError, NotFound
from enrichd_operator.crds import definitions
from enrichd_operator.kube import Kube
from enrichd_operator.objects import DEFINITIONS, SECRETS


async def ensure_secret(kube: Kube, name: str, keys: list[str]) -> None:
    """Adds the keys that are missing. Nothing owns the Secret, so like the data it outlives an uninstall."""
    fresh = {key: secrets.token_hex(24) for key in keys}
    try:
        present = (await kube.get(SECRETS, name)).get("data", {})
    except NotFound:
        labels = {"app.kubernetes.io/name": "enrichd"}
        await kube.create(SECRETS, {"metadata": {"name": name, "labels": labels}, "stringData": fresh})
        return
    if missing := {key: value for key, value in fresh.items() if key not in present}:
        await kube.merge(SECRETS, name, {"stringData": missing})


async def _set_up(*, crds: bool, wanted: list[list[str]]) -> None:
    kube = await Kube.connect(os.environ["ENRICHD_NAMESPACE"])
    try:
        for definition in definitions() if crds else ():
            await kube.apply(DEFINITIONS, definition)
        for name, *keys in wanted:
            await ensure_secret(kube, name, keys)
    finally:
        await kube.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crds", action="store_true", help="apply this version's CRDs")
    parser.add_argument(
        "--secret", nargs="+", action="append", default=[], help="a Secret's name, then its keys"
    )
    arguments = parser.parse_args()
    try:
        asyncio.run(_set_up(crds=arguments.crds, wanted=arguments.secret))
    except EnrichdError as error:
        raise SystemExit(str(error)) from None
