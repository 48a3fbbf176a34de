"""A peer's durable work: a run, an output and a change for each task, in SQLite with enrichd's guarantees."""

import hashlib
import os
import sqlite3
from functools import cache

from pydantic import BaseModel

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE runs (key TEXT PRIMARY KEY, item TEXT NOT NULL, state TEXT NOT NULL);
CREATE TABLE properties (item TEXT, name TEXT, value TEXT, PRIMARY KEY (item, name));
CREATE TABLE files (item TEXT PRIMARY KEY, source TEXT, path TEXT UNIQUE, sha256 TEXT, data BLOB);
CREATE INDEX files_by_source ON files (source);
CREATE TABLE changes (sequence INTEGER PRIMARY KEY AUTOINCREMENT, body BLOB NOT NULL);
"""
STAGES = int(os.environ.get("PEER_STAGES", "1"))
"""With one stage a task stores a property. With more, each reads a file and stores one derived from it."""


class Task(BaseModel):
    """About 300 bytes of JSON, as enrichd's own task is."""

    item: str
    path: str
    mime_type: str
    size: int
    sha256: str
    version: int
    tags: list[str]


def content(number: int) -> bytes:
    return b"%0200d" % number


def first_task(number: int) -> Task:
    return Task(
        item=f"{number:032x}",
        path=f"/collections/photographs/originals/{number:024d}.bin",
        mime_type="application/x-sample",
        size=200,
        sha256=hashlib.sha256(content(number)).hexdigest(),
        version=1,
        tags=["alpha", "beta", "gamma"],
    )


@cache
def _database() -> sqlite3.Connection:
    database = sqlite3.connect(os.environ["PEER_DATABASE"], timeout=30, check_same_thread=False)
    database.execute("PRAGMA synchronous = FULL")
    return database


def commit(stage: int, tasks: list[Task]) -> list[tuple[int, Task]]:
    """Does the tasks in one transaction. Returns each change's number, and what to pass on."""
    changes = []
    with (database := _database()):
        for task in tasks:
            database.execute(
                "INSERT OR IGNORE INTO runs VALUES (?, ?, 'done')", (f"{task.item}:{stage}", task.item)
            )
            if STAGES == 1:
                database.execute("REPLACE INTO properties VALUES (?, 'size', ?)", (task.item, task.size))
                result = task
            else:
                result = _derive(database, stage, task)
            change = database.execute("INSERT INTO changes (body) VALUES (?)", (result.item,))
            changes.append((change.lastrowid, result))
    return changes


def _derive(database: sqlite3.Connection, stage: int, task: Task) -> Task:
    (data,) = database.execute("SELECT data FROM files WHERE item = ?", (task.item,)).fetchone()
    data += b"."
    made = {
        "item": f"{task.item}.{stage}",
        "path": f"{task.path}.{stage}",
        "sha256": hashlib.sha256(data).hexdigest(),
    }
    database.execute(
        "REPLACE INTO files VALUES (?, ?, ?, ?, ?)",
        (made["item"], task.item, made["path"], made["sha256"], data),
    )
    return task.model_copy(update=made)
