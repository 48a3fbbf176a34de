"""Lists a part of a bucket that holds keys which obstore cannot name, and on which its whole listing fails."""

import os
import re
from typing import TYPE_CHECKING

from enrichd import EnrichdError

if TYPE_CHECKING:
    from obstore import ObjectMeta

ODD_KEY = "Its key holds a control character, or an empty, '.' or '..' segment. Rename it."
_ODD = re.compile(r"[\x00-\x1f\x7f]|(?:\A|/)\.{0,2}(?:/|\Z)")


def is_odd(key: str) -> bool:
    return _ODD.search(key) is not None


def listing(url: str, folder: str, after: str | None, count: int) -> "list[ObjectMeta]":
    """Up to `count` objects in `folder`. Keys are relative to `url`, which ends with a slash, and otherwise exact."""
    import botocore.config
    import botocore.exceptions
    import botocore.session

    bucket, _, root = url.removeprefix("s3://").partition("/")
    unsigned = os.environ.get("AWS_SKIP_SIGNATURE", "").lower() in ("1", "true", "on", "yes", "y")
    try:
        client = botocore.session.Session().create_client(
            "s3",
            region_name=os.environ.get("AWS_REGION"),
            endpoint_url=os.environ.get("AWS_ENDPOINT"),
            config=botocore.config.Config(signature_version=botocore.UNSIGNED if unsigned else None),
        )
        pages = client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket,
            Prefix=root + (folder and f"{folder}/"),
            PaginationConfig={"MaxItems": count},
            **({"StartAfter": root + after} if after else {}),
        )
        return [
            {
                "path": entry["Key"].removeprefix(root),
                "size": entry["Size"],
                "last_modified": entry["LastModified"],
                "e_tag": entry.get("ETag"),
                "version": None,
            }
            for page in pages
            for entry in page.get("Contents", [])
        ]
    except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError) as error:
        raise EnrichdError(
            f"The source {url!r} cannot be listed: {error}. Check the AWS_* variables."
        ) from None
