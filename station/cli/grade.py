"""Commands that run a model on picture files."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from station.cli.output import Json, err, out, print_json
from station.cli.scores import figures, show_progress

if TYPE_CHECKING:
    from station.config import Device, Framing
    from station.grading.grader import Grader

commands = typer.Typer()

Model = Annotated[Path, typer.Option(help="The bundle's folder.")]
# `config.Device` spelled out, because importing it would make `--help` wait for pydantic.
DeviceOption = Annotated[Literal["auto", "cpu", "cuda", "cuda-fp16"], typer.Option(help="Where the members run.")]

CameraConfig = Annotated[
    Path | None, typer.Option("--config", help="For raw frames: use this station's crop, belt and calibration.")
]
BeltOption = Annotated[
    Literal["auto", "dark", "light", "none"] | None, typer.Option(help="The belt in the pictures, if any.")
]

_BENCH_FRAMES = 30
_BASELINE_RUNS = 20


def load_grader(model: Path, device: Device) -> Grader:
    from station.grading.bundle import load_bundle
    from station.grading.grader import warm_grader

    return warm_grader(load_bundle(model), device)


def chosen_framing(config: Path | None, belt: str | None) -> Framing:
    from station.config import AUTO, Config, read_toml
    from station.imaging.calibration import load_calibration

    framing = read_toml(config, Config).camera.framing if config else AUTO
    if framing.calibration:
        load_calibration(framing.calibration)
    return framing.model_copy(update={"belt": belt or framing.belt})


def pictures_in(path: Path) -> list[Path]:
    from station.errors import InputError
    from station.imaging.pictures import SUFFIXES, find_pictures

    pictures = find_pictures(path) if path.is_dir() else [path]
    if not pictures:
        raise InputError(f"{path} holds no pictures ({', '.join(SUFFIXES)}). Check the path.")
    return pictures


@commands.command()
def grade(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Pictures, or folders of them.")],
    model: Model,
    min_confidence: Annotated[float, typer.Option(min=0, max=1, help="Below this, the manual lane.")] = 0.5,
    config: CameraConfig = None,
    belt: BeltOption = None,
    device: DeviceOption = "auto",
    json: Json = False,
) -> None:
    """Grade picture files as the line would."""
    from station.errors import InputError
    from station.grading.decision import Decision, Policy
    from station.imaging.pictures import read_picture
    from station.imaging.slab_files import framing_of
    from station.learning.parallel import ahead
    from station.status import Status

    pictures = [picture for path in paths for picture in pictures_in(path)]
    grader = load_grader(model, device)
    framing, failed = chosen_framing(config, belt), 0
    for picture, frame in zip(pictures, ahead(read_picture, pictures), strict=True):
        try:
            decision = grader.grade(frame.result(), Policy(min_confidence), framing_of(picture, framing))
        except InputError as error:
            decision = Decision(Status.NO_PICTURE, typer.format_filename(str(error)))
        if decision.fault or decision.status is Status.NO_PICTURE:
            failed += 1
            err.print(decision.fault or decision.reason, soft_wrap=True)
        name = typer.format_filename(picture)
        if json:
            shown = ("grade", "status", "reason", "confidence", "probabilities", "readings")
            print_json({"path": name} | {field: getattr(decision, field) for field in shown})
        elif decision.status.graded:
            out.print(f"{name}  {decision.grade}  {decision.confidence:.2f}", soft_wrap=True)
        else:
            out.print(f"{name}  manual lane  {decision.reason}", soft_wrap=True)
    if failed:
        raise InputError(f"{failed} of {len(pictures)} pictures could not be graded.")


@commands.command()
def bench(
    model: Model,
    images: Annotated[Path, typer.Option(metavar="DATA", help="A folder of pictures, or a CSV that lists them.")],
    baseline: Annotated[bool, typer.Option("--baseline", help="Also time the published E4 ensemble.")] = False,
    runs: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many slabs to time.")] = 300,
    pause: Annotated[float, typer.Option(min=0, max=600, help="Seconds of idleness before each slab.")] = 0,
    device: DeviceOption = "auto",
    json: Json = False,
) -> None:
    """Time every stage from frame to decision."""
    from station.grading.runtime import cores
    from station.imaging.pictures import is_picture, read_picture
    from station.imaging.prepare import CAMERA_SIZE, place
    from station.learning.bench import time_baseline, time_grader
    from station.learning.data import read_data
    from station.training import require_torch

    if baseline:
        require_torch("Building the baseline")
    paths = pictures_in(images) if images.is_dir() or is_picture(images.name) else read_data(images).paths
    spread = paths[:: max(1, len(paths) // _BENCH_FRAMES)][:_BENCH_FRAMES]
    frames = [place(read_picture(path)).fitted(CAMERA_SIZE) for path in spread]
    grader = load_grader(model, device)
    with show_progress() as progress:
        ours = time_grader(grader, frames, runs, progress, pause_s=pause)
        result = {"model": grader.bundle.hash, "device": grader.device, "cores": cores(), "runs": runs} | asdict(ours)
        rows = ours.stages_ms | {f"  {name}": times for name, times in ours.members_ms.items()}
        rows["frame to decision"] = ours.frame_to_decision_ms
        if baseline:
            from station.training.baseline import export_baseline

            e4 = time_baseline(export_baseline(len(grader.bundle.grades)), frames, min(runs, _BASELINE_RUNS), progress)
            rows["baseline (E4)"] = e4
            result |= {"baseline_ms": asdict(e4), "times_faster": round(e4.p50 / ours.frame_to_decision_ms.p50, 1)}
    if json:
        print_json(result)
        return
    table = figures("stage", "p50 ms", "p99 ms")
    for stage, times in rows.items():
        table.add_row(stage, f"{times.p50:.2f}", f"{times.p99:.2f}")
    out.print(f"{runs} frames of {CAMERA_SIZE[0]}x{CAMERA_SIZE[1]} on {grader.device}, {cores()} cores", table)
    if baseline:
        out.print(f"{result['times_faster']} times faster than the baseline.")
