"""Signing in and out, and choosing a language."""

import math
import time
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from starlette.concurrency import run_in_threadpool

from station.console.language import COOKIE, LANGUAGES, _
from station.console.rendering import came_from, redirect, render
from station.console.site import Here, Site
from station.records.users import MAX_PASSWORD, name_key

router = APIRouter()

# A viewer changes nothing, and a screen on the wall should not need a keyboard every morning.
YEAR_S = 365 * 86400


@router.get("/sign-in")
def sign_in_page(request: Request, site: Here, next: str = "/") -> Response:
    return _form(request, site, next)


@router.post("/sign-in")
async def sign_in(
    request: Request,
    site: Here,
    name: Annotated[str, Form(max_length=200)],
    password: Annotated[str, Form(max_length=MAX_PASSWORD)],
    next: Annotated[str, Form()] = "/",
) -> Response:
    who = (name_key(name), request.client.host if request.client else "")
    # One at a time, so that tries sent together are counted, and take one hash's memory.
    async with site.signing_in:
        if wait_s := math.ceil(site.guessing.wait_s(*who, time.monotonic())):
            words = _("Too many wrong tries. Wait %(seconds)s seconds.", seconds=wait_s)
            response = await run_in_threadpool(_form, request, site, next, name, words, 429)
            response.headers["Retry-After"] = str(wait_s)
            return response
        if (user := await run_in_threadpool(site.users.check, name, password)) is None:
            site.guessing.wrong(*who, time.monotonic())
            return await run_in_threadpool(_form, request, site, next, name, _("Wrong name or password."), 401)
        site.guessing.right(*who)
    lasts_s = round(site.config.console.session_hours * 3600) if user.may("operator") else YEAR_S
    secret = await run_in_threadpool(site.users.open_session, user.name, lasts_s)
    response = redirect(next)
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(site.cookie, secret, max_age=lasts_s, httponly=True, samesite="lax", secure=secure)
    return response


@router.post("/sign-out")
def sign_out(request: Request, site: Here) -> Response:
    site.users.close_session(request.cookies.get(site.cookie, ""))
    response = redirect("/")
    response.delete_cookie(site.cookie)
    return response


@router.post("/language")
def choose_language(request: Request, code: Annotated[str, Form()]) -> Response:
    response = redirect(came_from(request) or "/")
    if code in LANGUAGES:
        response.set_cookie(COOKIE, code, max_age=YEAR_S, samesite="lax")
    return response


def _form(request: Request, site: Site, next: str, name: str = "", error: str = "", status: int = 200) -> Response:
    nobody = not site.users.all()
    return render(request, "sign_in.html", status_code=status, next=next, name=name, error=error, nobody=nobody)
