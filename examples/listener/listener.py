"""Follows enrichd's feed over plain HTTP, and attaches a `lyrics` text to each new MP3.

ENRICHD_URL=... ENRICHD_TOKEN=... python listener.py cursor.txt
"""

import json
import os
import sys
import time
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen


def call(method, path, body=None, **headers):
    headers["Authorization"] = f"Bearer {os.environ['ENRICHD_TOKEN']}"
    while True:
        try:
            with urlopen(
                Request(os.environ["ENRICHD_URL"] + path, body, headers, method=method), timeout=60
            ) as answer:
                return json.load(answer)
        except HTTPError as error:
            if error.code != 503:
                raise
        except (OSError, HTTPException):  # The catalog is restarting. Both calls are safe to repeat.
            pass
        time.sleep(0.5)


def attach_lyrics(change):
    derived = {"oid": change["oid"], "tstamp": change["tstamp"], "dtype": "lyrics"}
    lyrics = f"La la la, {Path(change['path']).stem}"
    try:
        call(
            "PUT",
            f"/files{quote(change['path'])}.lyrics.txt",
            lyrics.encode(),
            **{"Enrichd-Derived": json.dumps(derived)},
        )
    except HTTPError as error:
        if error.code not in (404, 409):  # The song has gone or changed, and a later change says so.
            raise


cursor_file = Path(sys.argv[1])
while True:
    cursor = cursor_file.read_text() if cursor_file.exists() else ""
    page = call(
        "GET", f"/notifications?type=audio/mpeg&action=created,updated,classified&wait=30&after={cursor}"
    )
    for change in page["items"]:
        attach_lyrics(change)
    cursor_file.write_text(page["next"])  # Only now, so that a crash repeats changes and loses none.
