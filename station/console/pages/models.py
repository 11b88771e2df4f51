"""Seeing, uploading, shadowing, promoting and rolling back models."""

import fcntl
import shutil
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from station.config import Config, read_toml
from station.console.access import Engineer
from station.console.jobs import Job
from station.console.language import N_, _
from station.console.model_work import How, attempt, upload_path
from station.console.pages.confidence import confidence_view
from station.console.rendering import redirect, render
from station.console.site import Here, Product, Site, Tab
from station.console.trade_off import Source
from station.control import models
from station.errors import InputError
from station.grading.bundle import MANIFEST
from station.grading.manifest import Manifest
from station.learning.destination import REPORT
from station.records.pictures import RESERVE_BYTES
from station.records.users import User

router = APIRouter()
TAB = Tab(N_("Models"), "/models", order=60)

SHOWN = 15
MAX_REPORT_BYTES = 20_000_000
# A report comes with its bundle, perhaps from outside, so it gets no script, no network and not the console's origin.
REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
Action = Literal["promote", "stop-shadow", "rollback", "overrule"]


def body_limits(config: Config) -> dict[str, int]:
    return {f"/api/v1/models/{product}/upload": config.models.bundle_bytes for product in config.products}


@router.get("/models")
def models_page(request: Request, site: Here, product: int | None = None, source: Source | None = None) -> Response:
    product = site.known_product(next(iter(site.config.products)) if product is None else product)
    standing, history = models.standing(site.config, product), models.history(site.config, product)
    manifest = None
    if standing.folder:
        with suppress(InputError):
            manifest = read_toml(standing.folder / MANIFEST, Manifest)
    return render(
        request,
        "models/page.html",
        product=product,
        standing=standing,
        manifest=manifest,
        has_report=_report(standing) is not None,
        device=(site.feed.news.status or {}).get("products", {}).get(str(product), {}).get("device"),
        began=next((each for each in history[::-1] if each.outcome == "live" and each.model == standing.model), None),
        history=history[::-1][:SHOWN],
        shadow=models.shadow_report(site.config, product) if standing.shadow else None,
        job=_job(site, product),
        **confidence_view(site, standing, source),
    )


@router.get("/models/{product}/report")
def report(site: Here, product: Product) -> Response:
    if (path := _report(models.standing(site.config, product))) is None:
        raise HTTPException(404, _("This model came without a report."))
    return Response(path.read_bytes(), media_type="text/html", headers={"Content-Security-Policy": REPORT_POLICY})


@router.post("/models/{product}/{action}")
def act_form(
    site: Here, user: Engineer, product: Product, action: Action, model: Annotated[str | None, Form()] = None
) -> Response:
    act(site, user, product, action, model)
    return redirect(f"/models?product={product}", _("Rolled back.") if action == "rollback" else None)


@router.get("/api/v1/models/{product}")
def model(site: Here, product: Product) -> dict[str, Any]:
    """The product's model, its shadow, its history, and the last upload or promotion as `work`."""
    standing, job = models.standing(site.config, product), _job(site, product)
    return standing.model_dump() | {
        "shadow": models.shadow_report(site.config, product) if standing.shadow else None,
        "history": models.history(site.config, product),
        "work": job and {"running": job.running, "error": job.error, "result": job.result and job.result.result},
    }


@router.post("/api/v1/models/{product}/upload", status_code=202)
async def upload(
    request: Request,
    site: Here,
    user: Engineer,
    product: Product,
    how: Literal["shadow", "install"] = "shadow",
    name: Annotated[str, Query(max_length=255, description="The file's name, for the record.")] = "zip",
) -> dict[str, Any]:
    """The body is a zip of a bundle. It is checked after the answer; follow `work`."""
    _require_rest(site, product)
    path = upload_path(site.state_dir, product)
    await _receive(request.stream(), path)
    _start(site, user, product, how)
    what = N_("Uploaded %(name)s for product %(product)s")
    await run_in_threadpool(site.record, user, what, name=name, product=product)
    return await run_in_threadpool(model, site, product)


@router.post("/api/v1/models/{product}/{action}")
def act(
    site: Here,
    user: Engineer,
    product: Product,
    action: Action,
    expected: Annotated[str | None, Query(description="Refuse unless this is the model that it would act on.")] = None,
) -> dict[str, Any]:
    """Promote or stop the shadow, roll back, or overrule the checks that the last `work` failed."""
    standing, job = models.standing(site.config, product), _job(site, product)
    last = job.result if job and job.result and not job.result.result.ok else None
    subject = {"rollback": standing, "overrule": last and last.result}.get(action, standing.shadow)
    # A second tap, or a page that is out of date, must not roll back twice or promote a model that nobody has seen.
    if not subject or expected not in (None, subject.model):
        raise HTTPException(409, _("The models have changed since this page was shown. Look again."))
    if action == "rollback":
        back = models.roll_back(site.config, product, user.name).model
        what = N_("Rolled product %(product)s back to model %(model)s")
        site.record(user, what, product=product, model=(back or "-")[:12])
    elif action == "stop-shadow":
        models.stop_shadow(site.config, product, user.name)
        site.record(user, N_("Stopped the shadow on product %(product)s"), product=product)
    else:
        _require_rest(site, product)
        how: How = last.how if last and action == "overrule" else "promote"
        # Files that had no hash when they were shown match no model now.
        _start(site, user, product, how, action == "overrule", subject.model or "")
    if action in ("rollback", "stop-shadow"):
        site.jobs.forget(_job_name(product))
    return model(site, product)


def _report(standing: models.Standing) -> Path | None:
    path = standing.folder and standing.folder / REPORT
    return (
        path if path and path.is_file() and not path.is_symlink() and path.stat().st_size < MAX_REPORT_BYTES else None
    )


def _job_name(product: int) -> str:
    return f"model of product {product}"


def _job(site: Site, product: int) -> Job | None:
    return site.jobs.get(_job_name(product))


def _require_rest(site: Site, product: int) -> None:
    if (job := _job(site, product)) and job.running:
        raise _busy()


def _busy() -> HTTPException:
    return HTTPException(409, _("Another model for this product is on its way. Wait for its result."))


def _start(site: Site, user: User, product: int, how: How, yes: bool = False, expected: str | None = None) -> None:
    limit_s = 4 * site.config.models.check_seconds
    site.jobs.start(_job_name(product), attempt, site.config, product, how, user.name, yes, expected, limit_s=limit_s)


async def _receive(body: AsyncIterator[bytes], path: Path) -> None:
    """Straight to the state folder's disk: a temporary folder may be memory, which the line needs."""
    partial = path.with_suffix(".partial")
    try:
        path.parent.mkdir(exist_ok=True)
        with partial.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            try:
                file.truncate(0)
                async for piece in body:
                    if shutil.disk_usage(path.parent).free < RESERVE_BYTES + len(piece):
                        raise InputError(_("The station's disk has no room for this file. Free some space."))
                    await run_in_threadpool(file.write, piece)
                file.flush()
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    except BlockingIOError:
        raise _busy() from None
    except (OSError, ClientDisconnect) as error:
        raise InputError(_("The file could not be stored: %(cause)s", cause=error)) from None
