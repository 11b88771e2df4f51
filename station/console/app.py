"""Puts the console together from its parts."""

import asyncio
import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from fastapi.telemetry import TelemetryConfig
from starlette.exceptions import HTTPException

from station.config import Config
from station.console import pages
from station.console.gate import Gate
from station.console.language import LANGUAGES
from station.console.refusals import refuse
from station.console.site import Site
from station.errors import InputError

_NO_TELEMETRY = TelemetryConfig(tracing=False, metrics=False, logs=False, auto_configure=False)


class _Static(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers["Cache-Control"] = "no-cache"  # Kept, but checked, so that an upgrade shows at once.
        return response


def make_app(config: Config) -> FastAPI:
    if config.console.language not in LANGUAGES:
        raise InputError(f"`language` under [console] must be one of {', '.join(LANGUAGES)}.")
    parts = [import_module(f"{pages.__name__}.{found.name}") for found in pkgutil.iter_modules(pages.__path__)]
    site = Site(config, [part.TAB for part in parts if hasattr(part, "TAB")])

    @asynccontextmanager
    async def polling(_app: FastAPI) -> AsyncIterator[None]:
        await asyncio.gather(site.feed.poll(), site.feed.count())
        pollers = [asyncio.create_task(loop) for loop in (site.feed.keep_polling(), site.feed.keep_counting())]
        yield
        for poller in pollers:
            poller.cancel()

    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(title="Station", version="1", lifespan=polling, openapi_url=None, telemetry=_NO_TELEMETRY)
    app.state.site = site
    body_limits: dict[str, int] = {}
    for part in parts:
        app.include_router(part.router)
        if hasattr(part, "body_limits"):
            body_limits |= part.body_limits(config)
    app.mount("/static", _Static(directory=Path(__file__).parent / "static"))
    app.add_middleware(Gate, site=site, body_limits=body_limits)
    for error in (InputError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(error, refuse)
    return app
