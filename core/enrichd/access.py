"""Who is asking, and what they may do."""

import hmac
from dataclasses import dataclass
from typing import Any, Literal

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.types import Guard

from enrichd.errors import Forbidden, InvalidInput, Unauthorized

Role = Literal["admin", "reader", "worker"]
Connection = ASGIConnection[Any, Any, Any, Any]

SESSION_COOKIE = "enrichd_session"
# Another site can make a browser send our cookie, but cannot make it add a header.
SAME_SITE_HEADER = "X-Requested-With"


@dataclass(frozen=True, repr=False)
class Tokens:
    admin: str
    reader: str | None = None
    worker: str | None = None

    def __post_init__(self) -> None:
        given = list(self._by_role().values())
        if not self.admin or len(set(given)) < len(given):
            raise InvalidInput("The admin token must not be empty, and each role needs a token of its own.")

    def role_of(self, token: str) -> Role | None:
        return next((role for role, own in self._by_role().items() if _same(token, own)), None)

    def role_of_session(self, session: str) -> Role | None:
        return next((role for role, own in self._by_role().items() if _same(session, session_for(own))), None)

    def _by_role(self) -> dict[Role, str]:
        tokens: dict[Role, str | None] = {"admin": self.admin, "reader": self.reader, "worker": self.worker}
        return {role: token for role, token in tokens.items() if token}


def session_for(token: str) -> str:
    """The login cookie's value, from which the token cannot be recovered."""
    return hmac.new(token.encode(), b"console", "sha256").hexdigest()


def role_of(connection: Connection) -> Role:
    tokens: Tokens = connection.app.state.tokens
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        if role := tokens.role_of(token.strip()):
            return role
        raise Unauthorized("The token is not one of this server's. Check ENRICHD_TOKEN.")
    if role := tokens.role_of_session(connection.cookies.get(SESSION_COOKIE, "")):
        if (
            connection.scope.get("method") not in ("GET", "HEAD")
            and SAME_SITE_HEADER not in connection.headers
        ):
            raise Forbidden(f"A change made with the login cookie needs the header {SAME_SITE_HEADER}.")
        return role
    raise Unauthorized("This needs a token. Send the header `Authorization: Bearer <token>`.")


def allow(*roles: Role) -> Guard:
    """A guard that admits the admin and these roles."""

    async def guard(connection: Connection, _: BaseRouteHandler) -> None:
        role = role_of(connection)
        if role != "admin" and role not in roles:
            raise Forbidden(f"The {role} token may not do this. Use the admin token.")

    return guard


def _same(given: str, own: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), own.encode())


READ = [allow("reader", "worker")]
WORK = [allow("worker")]
ADMIN = [allow()]
