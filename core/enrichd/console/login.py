"""Logging in, by the link that `enrichd up` prints or by the form, and logging out."""

from urllib.parse import urlsplit

from litestar import Response, get, post
from litestar.params import FromQuery
from litestar.response import Redirect

from enrichd.access import SESSION_COOKIE, session_for
from enrichd.console.pages import HEADERS, Html, Visit, page
from enrichd.errors import Forbidden

_HOME = "/console/"
_LOGIN = "/console/login"
_SESSION_SECONDS = 14 * 24 * 3600


@get("/login")
async def by_link(request: Visit, token: FromQuery[str | None] = None) -> Html:
    if token is None:
        return page(request, "login", onward=_HOME, refusal=None)
    return _admit(request, token, _HOME)


@post("/login")
async def by_form(request: Visit) -> Html:
    _refuse_other_sites(request)
    form = await request.form()
    onward = str(form.get("onward", ""))
    is_ours = onward.startswith(_HOME) and onward.isascii() and onward.isprintable()
    return _admit(request, str(form.get("token", "")), onward if is_ours else _HOME)


@post("/logout")
async def log_out(request: Visit) -> Html:
    _refuse_other_sites(request)
    return _redirect(request, _LOGIN, session="", seconds=0)


def _admit(request: Visit, token: str, onward: str) -> Html:
    role = request.app.state.tokens.role_of(token := token.strip())
    if role is None:
        refusal = "That is not one of this server's tokens. Check it and try again."
        return page(request, "login", status=401, onward=onward, refusal=refusal)
    if role == "worker":
        refusal = "The worker token cannot log in. Use the admin or the reader token."
        return page(request, "login", status=403, onward=onward, refusal=refusal)
    return _redirect(request, onward, session=session_for(token), seconds=_SESSION_SECONDS)


def _redirect(request: Visit, location: str, *, session: str, seconds: int) -> Response[str]:
    forwarded = request.headers.get("x-forwarded-proto", "").partition(",")[0].strip()
    response = Redirect(location, status_code=303, headers=HEADERS)
    response.set_cookie(
        SESSION_COOKIE,
        session,
        max_age=seconds,
        httponly=True,
        samesite="lax",  # With "strict", a link to a file from a chat or a ticket would ask for the token again.
        secure="https" in (request.scope["scheme"], forwarded),
    )
    return response


def _refuse_other_sites(request: Visit) -> None:
    """These two forms work without script, so they cannot send the header that guards the API."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site:
        is_ours = site in ("same-origin", "none")
    else:  # Browsers send Sec-Fetch-Site only over https and to localhost.
        is_ours = origin is None or urlsplit(origin).netloc == request.headers.get("host")
    if not is_ours:
        raise Forbidden("This form was sent from another site. Open the console and use its own.")


ROUTES = [by_link, by_form, log_out]
