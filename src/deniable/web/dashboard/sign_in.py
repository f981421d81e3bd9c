"""Who may see the dashboard, and which forms are really theirs."""

import asyncio
import hmac
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from deniable.collector import sessions
from deniable.collector.api.requests import get_address, get_collector
from deniable.collector.errors import Forbidden
from deniable.collector.limits import MAX_CANDIDATES_BYTES
from deniable.web.pages import Form, get_text, read_form, render

_COOKIE, _HOME, _SIGN_IN = "deniable-session", "/dashboard", "/dashboard/sign-in"

router = APIRouter()


def require_session(request: Request) -> str:
    """The token that this session's forms carry."""
    secret = request.cookies.get(_COOKIE, "")
    if not secret or not sessions.is_open(get_collector(request), secret):
        raise HTTPException(303, "sign in first", {"Location": _SIGN_IN})
    return sessions.derive_form_token(secret)


FormToken = Annotated[str, Depends(require_session)]


async def _read_own_form(request: Request, token: FormToken) -> FormData:
    form = await read_form(request, MAX_CANDIDATES_BYTES)
    if not hmac.compare_digest(get_text(form, "csrf").encode(errors="replace"), token.encode()):
        raise Forbidden("this form is out of date, or is not the dashboard's. Load the page again.")
    return form


OwnForm = Annotated[FormData, Depends(_read_own_form)]


@router.get(_SIGN_IN)
def ask_for_token() -> Response:
    return render("sign_in.html", is_wrong=False)


@router.post(_SIGN_IN)
async def sign_in(request: Request, form: Form) -> Response:
    collector = get_collector(request)
    collector.limiter.spend(get_address(request))
    if not await asyncio.to_thread(collector.token.matches, get_text(form, "token")):
        return render("sign_in.html", 403, is_wrong=True)
    secret, response = await asyncio.to_thread(sessions.open_session, collector), RedirectResponse(_HOME, 303)
    is_secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(_COOKIE, secret, path=_HOME, secure=is_secure, httponly=True, samesite="strict")
    return response


@router.post("/dashboard/sign-out")
def sign_out(request: Request, _form: OwnForm) -> Response:
    sessions.close_session(get_collector(request), request.cookies[_COOKIE])
    response = RedirectResponse(_SIGN_IN, 303)
    response.delete_cookie(_COOKIE, _HOME)
    return response
