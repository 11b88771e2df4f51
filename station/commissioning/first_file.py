"""`station init`: a first configuration."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
from pydantic import ValidationError

from station import SHIPPED
from station.commissioning.settings import commented_file
from station.config import Config
from station.errors import InputError, explain
from station.grading.bundle import load_bundle
from station.imaging.prepare import CAMERA_SIZE
from station.simulator.slabs import GRADES, draw_slab

_DRAWN = range(2_000_000, 2_000_024)


def write_first_file(
    path: Path, camera: str, plc: str, model: Path | None, grades: Sequence[str], settings: dict[str, dict[str, Any]]
) -> None:
    """`settings` adds to the tables. With the emulator, it also draws slabs for it and uses the demo bundle."""
    if path.exists():
        raise InputError(f"{path} exists already. Edit it, or give another name.")
    pictures = path.parent / f"{path.stem}-emulator"
    cameras: dict[str, dict[str, Any]] = {
        "basler": {"kind": "basler", "serial": "00000000"},
        "genicam": {"kind": "genicam", "serial": "00000000", "cti": "/opt/maker/producer.cti"},
        "folder": {"kind": "folder", "path": "incoming"},
        "emulator": {"kind": "basler", "serial": "0815-0000", "emulator_pictures": pictures.name}
        | dict(zip(("width", "height"), CAMERA_SIZE, strict=True)),
    }
    model = model or (SHIPPED / "demo" if camera == "emulator" else None)
    names = sorted(load_bundle(model).grades) if model else grades
    product = {"model": model.absolute()} if model else {}
    chosen: dict[str, dict[str, Any]] = {
        "[camera]": cameras[camera],
        "[plc]": {"host": plc, "port": 5020 if plc == "127.0.0.1" else 502},
        "[products.1]": product | {"lanes": {name: lane for lane, name in enumerate(names, 1)}},
    }
    for title, values in settings.items():
        chosen[title] = chosen.get(title, {}) | values
    text = commented_file(chosen)
    try:
        config = Config.model_validate(tomllib.loads(text), context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"These options give a configuration that needs correcting:\n{explain(error)}") from None
    try:
        if config.camera.kind == "folder":
            config.camera.path.mkdir(parents=True, exist_ok=True)
        if camera == "emulator":
            pictures.mkdir(parents=True, exist_ok=True)
            for seed in _DRAWN:
                cv2.imencode(".bmp", draw_slab(GRADES[seed % len(GRADES)], seed))[1].tofile(pictures / f"{seed}.bmp")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Give another place, or use sudo.") from None
