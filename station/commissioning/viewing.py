"""`station camera snap`: one frame as the camera gives it, and as each member of the model gets it."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from station.commissioning.snapshot import take_snapshot
from station.config import Config
from station.control.models import standing
from station.errors import InputError
from station.grading.bundle import load_bundle
from station.grading.decision import Policy
from station.grading.grader import warm_grader
from station.imaging.checks import measure
from station.imaging.pictures import Frame, as_frame
from station.imaging.prepare import Views, place


@dataclass
class View:
    source: str
    verdict: str = "There is no model to ask."
    slab: str = ""
    outline: list[list[float]] | None = None
    files: list[str] = field(default_factory=list)
    readings: dict[str, float] = field(default_factory=dict)
    limits: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)


def save_views(config: Config, product: int | None, folder: Path) -> View:
    snapshot = take_snapshot(config)
    if (frame := snapshot.frame) is None:
        raise InputError(f"There is no picture: {snapshot.source}. Let a slab pass, and try again.")
    view = View(snapshot.source)

    def save(name: str, picture: Frame) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (path := folder / f"{name}.png").write_bytes(cv2.imencode(".png", picture)[1].data)
        except OSError as error:
            raise InputError(f"Cannot write in {folder}: {error.strerror}. Give another folder with --out.") from None
        view.files.append(str(path))

    # First, so that it is there to look at when the crop is wrong.
    save("camera", frame)
    model = standing(config, next(iter(config.products)) if product is None else product).folder
    bundle = load_bundle(model) if model else None
    placed = place(frame, config.camera.framing)
    view.slab = placed.flaw or ("fills the view" if placed.corners is None else "found on the belt")
    view.outline = None if placed.flaw else placed.outline_in_frame.astype(float).round(1).tolist()
    colour, corners = (0, 0, 255) if placed.flaw else (0, 200, 0), placed.outline_in_frame.round().astype(np.int32)
    save("outline", as_frame(cv2.polylines(frame.copy(), [corners], True, colour, 1 + len(frame) // 400, cv2.LINE_AA)))
    views = Views(placed.fitted(), bundle.manifest.steps if bundle else ())
    save("model", views.picture)
    view.readings = measure(views.plain)
    if bundle:
        for entry in bundle.manifest.members:
            save(f"member-{Path(entry.name).name}", views.at(entry.size, entry.steps))
        decision = warm_grader(bundle, config.line.device).grade(frame, Policy(), config.camera.framing)
        view.limits = {name: (limit.low, limit.high) for name, limit in bundle.manifest.limits.items()}
        graded = f"Grade {decision.grade}, confidence {decision.confidence:.2f}."
        view.verdict = graded if decision.grade else f"Manual lane: {decision.reason}."
    return view
