"""Prepared model workers. Loading one takes seconds, so tests share it and vary only its config."""

import copy
from functools import cache

from enrichd.configuration import configured


@cache
def _prepared(kind, config):
    worker = configured(kind, dict(config), {})
    worker.prepare()
    return worker


def prepared(kind, *, loading=(), **changes):
    """`loading` is the config that `prepare` reads. `changes` are fields that only `execute` does."""
    worker = copy.copy(_prepared(kind, tuple(dict(loading).items())))
    worker.config = worker.config.model_copy(update=changes)
    return worker
