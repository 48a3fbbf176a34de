"""Parameters and helpers that the routes share."""

import re
from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

from litestar import Request
from litestar.di import NamedDependency
from litestar.params import (
    QueryParameter,
    SkipValidation,
)

from enrichd.catalog import Catalog
from enrichd.errors import InvalidInput

AnyRequest = Request[Any, Any, Any]
Desks = NamedDependency[SkipValidation[Catalog]]
After = Annotated[str | None, QueryParameter(description="The `next` of the previous page.")]
Limit = Annotated[int, QueryParameter(ge=1, le=1000)]


def raw_tail(request: AnyRequest, segments: int) -> str:
    """The URL's path after its first segments, exactly as it was sent: the router drops slashes that matter."""
    raw = re.sub(rb"^(?:/+[^/]+){%d}/?" % segments, b"", request.scope["raw_path"].partition(b"?")[0])
    try:
        return unquote_to_bytes(raw).decode()
    except UnicodeDecodeError:
        raise InvalidInput("The URL's path is not UTF-8. Percent-encode its UTF-8 bytes.") from None
