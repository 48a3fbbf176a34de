"""What a pod's template must know about a built-in worker before it runs."""

from functools import cache
from pkgutil import resolve_name

from enrichd_workers import BUILT_IN

# The operator never imports a user's code, so it cannot read the time limit of that class.
_ASSUMED_TIME_LIMIT = 3600


def needs_models_image(uses: str | None) -> bool:
    return uses == "groovy" or BUILT_IN.get(uses or "", "").startswith("enrichd_workers.models.")


def time_limit(uses: str | None) -> float:
    return _declared_time_limit(BUILT_IN[uses]) if uses in BUILT_IN else _ASSUMED_TIME_LIMIT


@cache
def _declared_time_limit(target: str) -> float:
    try:
        return float(resolve_name(target).timeout_seconds)
    except ImportError:  # Its libraries are in another image.
        return _ASSUMED_TIME_LIMIT
