"""Turns templates into pages.

A page's template has `request`, `site`, `user` (or None) and `may(role)`. Every template has `_`, `ngettext` and the
filters `number(digits)`, `percent(digits)`, `clock`, `day`, `when`, `status_words` and `reason_words`.
"""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from station.console import wording
from station.console.access import ROLE_WORDS
from station.console.language import LANGUAGES, gettext, language, own_name, plural

_NOTICE = "station-notice"
_MAX_NOTICE_BYTES = 1200  # A cookie holds 4096, and quoting may treble them.

_templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    extensions=["jinja2.ext.i18n"],
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.install_gettext_callables(gettext, plural, newstyle=True)  # type: ignore[attr-defined]
_templates.policies["ext.i18n.trimmed"] = True
_templates.globals |= {"language": language.get, "LANGUAGES": LANGUAGES, "ROLE_WORDS": ROLE_WORDS}
_templates.filters |= {"own_name": own_name, "translated": gettext} | {
    name: getattr(wording, name)
    for name in ("number", "percent", "clock", "day", "when", "status_words", "reason_words")
}


def fragment(request: Request, template: str, /, **values: Any) -> str:
    user = request.state.user
    shared = {"request": request, "site": request.app.state.site, "user": user}
    return _templates.get_template(template).render(
        shared | {"may": lambda role: bool(user and user.may(role))} | values
    )


def render(request: Request, template: str, /, *, status_code: int = 200, **values: Any) -> Response:
    kind, _colon, notice = unquote(request.cookies.get(_NOTICE, "")).partition(":")
    page = fragment(request, template, notice=notice, notice_failed=kind == "failed", **values)
    response = HTMLResponse(page, status_code)
    if notice:
        response.delete_cookie(_NOTICE)
    return response


def redirect(path: str, notice: str | None = None, *, failed: bool = False) -> Response:
    """Send the browser to one of the console's own pages, which shows the notice once."""
    response = RedirectResponse(path if re.fullmatch(r"/(?!/)[^\\\x00-\x1f]*", path) else "/", 303)
    if notice:
        value = quote(f"{'failed' if failed else 'done'}:{notice}".encode(errors="replace")[:_MAX_NOTICE_BYTES], "")
        response.set_cookie(_NOTICE, value, max_age=60, httponly=True, samesite="strict")
    return response


def came_from(request: Request) -> str | None:
    """The console's page from which a form was sent."""
    host, slash, rest = request.headers.get("referer", "").partition("://")[2].partition("/")
    return slash + rest if host == request.headers["host"] else None
