"""How an error reaches whoever asked: as JSON for programs, and as a page or a notice for people."""

from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from station.console.language import _
from station.console.rendering import came_from, redirect, render
from station.control.channel import NotRunningError
from station.errors import InputError


def refuse(request: Request, error: Exception) -> Response:
    status, words = _explain(error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if request.scope["path"].startswith("/api/") or "text/html" not in request.headers.get("accept", ""):
        return JSONResponse(
            {"error": words}, status, headers | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
        )
    back = came_from(request) if request.method == "POST" else None
    if status == 401:
        wanted = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else back
        return redirect(f"/sign-in?{urlencode({'next': wanted or '/'})}")
    if back:
        return redirect(back, words, failed=True)
    return render(request, "refusal.html", status_code=status, words=words, code=status)


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case NotRunningError():
            return 503, _("The station does not answer. Check that it is running, and look at its log.")
        case InputError():
            return 400, str(error)
        case RequestValidationError():
            faults = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors()[:5])
            return 400, _("Correct this and try again: %(faults)s", faults=faults)
        case HTTPException(status_code=404, detail="Not Found"):
            return 404, _("There is no such page.")
        case HTTPException():
            return error.status_code, error.detail
    return 500, _("The console failed. Sorting is not affected. The station's log has the cause.")
