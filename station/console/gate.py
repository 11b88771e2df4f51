"""What every request passes before its route: Host, origin, sign-in and size. It also sets the language."""

import socket
from collections.abc import Mapping

from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from station.config import LOOPBACK
from station.console.language import COOKIE, _, choose, language
from station.console.refusals import refuse
from station.console.site import Site
from station.errors import InputError

MAX_BODY_BYTES = 1_000_000
_OPEN = ("/sign-in", "/language", "/healthz")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Gate:
    def __init__(self, app: ASGIApp, site: Site, body_limits: Mapping[str, int]) -> None:
        self._app = app
        self._site = site
        self._body_limits = body_limits
        settings = site.config.console
        own = () if settings.local else (settings.host, socket.gethostname(), *settings.names)
        self._names = {name.lower() for name in (*LOOPBACK, *own)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        request.state.user = None
        accepted = request.headers.get("accept-language", "")
        language.set(choose(request.cookies.get(COOKIE), accepted, self._site.config.console.language))
        if not self._is_own(request):
            # Plain, since a page would tell a foreign site about the line.
            words = _("The console is not known by this name. Add it to `names` under [console].")
            return await PlainTextResponse(words, 421)(scope, receive, send_guarded)
        limit = self._body_limits.get(scope["path"], MAX_BODY_BYTES)
        try:
            await self._admit(request)
            _check_size(int(request.headers.get("content-length", 0)), limit)
        except (HTTPException, InputError) as error:
            return await refuse(request, error)(scope, receive, send_guarded)
        return await self._app(scope, _limited(receive, limit), send_guarded)

    def _is_own(self, request: Request) -> bool:
        """A foreign name that resolves to this PC would make a foreign page the console's own origin."""
        host = request.headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        return name in self._names or name == request.scope["server"][0]

    async def _admit(self, request: Request) -> None:
        path = request.scope["path"]
        changes = request.method not in ("GET", "HEAD")
        if changes and _is_cross_site(request):
            raise HTTPException(403, _("This request came from another site, so nothing was changed."))
        if path.startswith("/static/"):
            return
        open_to_all = path in _OPEN or (self._site.config.console.local and not changes)
        scheme, _space, token = request.headers.get("authorization", "").partition(" ")
        if secret := token if scheme.lower() == "bearer" else request.cookies.get(self._site.cookie):
            try:
                request.state.user = await run_in_threadpool(self._site.users.holder, secret)
            except InputError:
                # A failing disk must not hide the alarm that tells of it.
                if not open_to_all:
                    raise
        if request.state.user is None and not open_to_all:
            raise HTTPException(401, _("Sign in first."))


def _is_cross_site(request: Request) -> bool:
    """Browsers name the sender of every change, and pages cannot forge that. Other programs carry no one's cookie."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != request.headers["host"].lower()


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, _("The request is larger than %(size)s MB. Send less.", size=limit // 1_000_000))


def _limited(receive: Receive, limit: int) -> Receive:
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size, limit)
        return message

    return counted
