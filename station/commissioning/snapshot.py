"""One frame from the configured camera, whether or not the station is running."""

import base64
import os
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from station.camera.source import CameraError, make_camera
from station.commissioning.listening import station_status
from station.config import Config
from station.control.channel import ask
from station.errors import InputError
from station.imaging.pictures import Frame, as_frame, is_picture, read_picture

FRAME_WAIT_S = 3.0


@dataclass(frozen=True)
class Snapshot:
    frame: Frame | None  # None if there is no slab to show yet.
    source: str
    camera_ms: float | None = None  # From the trigger to the frame.


def take_snapshot(config: Config) -> Snapshot:
    """Raises InputError if the camera cannot be used."""
    if status := station_status(config):
        if not status["camera"]:
            detail = next((alarm["detail"] for alarm in status["alarms"] if alarm["name"] == "CAMERA_MISSING"), "")
            raise InputError(f"The running station has no camera. {detail}")
        if (encoded := ask(config.line.state_dir, "frame")) is None:
            return Snapshot(None, "the running station has the camera, and has seen no slab yet")
        frame = cv2.imdecode(np.frombuffer(base64.b64decode(encoded), np.uint8), cv2.IMREAD_COLOR)
        return Snapshot(as_frame(frame), "the running station's latest slab")
    settings = config.camera
    # The PLC fires only for an armed station, so fire by software whatever the line does.
    with closing(make_camera(settings.model_copy(update={"trigger": "software"}))) as camera:
        try:
            camera.open()
            if settings.kind == "folder":
                newest = _newest_picture(settings.path)
                return Snapshot(read_picture(newest) if newest else None, str(newest or f"{settings.path} is empty"))
            # The first frame of a stream is slow.
            for _ in range(2):
                triggered = time.perf_counter()
                camera.trigger()
                grab = camera.grab(FRAME_WAIT_S)
        except CameraError as error:
            raise InputError(str(error)) from None
    if grab is None or grab.frame is None:
        raise InputError(f"The camera sent no picture: {grab.problem if grab else 'no frame came'}. Check its cable.")
    return Snapshot(grab.frame, f"camera {settings.serial}", 1000 * (time.perf_counter() - triggered))


def _newest_picture(folder: Path) -> Path | None:
    with os.scandir(folder) as files:
        pictures = (file for file in files if is_picture(file.name) and file.is_file())
        newest = max(pictures, key=lambda file: file.stat().st_mtime, default=None)
    return Path(newest) if newest else None
