"""The web console."""

from litestar import Router

ROUTES: list[Router] = []
