"""`station camera calibrate`."""

from dataclasses import dataclass
from pathlib import Path

import tomlkit

from station.commissioning.snapshot import Snapshot, take_snapshot
from station.config import Config
from station.errors import InputError
from station.imaging.calibration import save_calibration
from station.imaging.pictures import read_picture
from station.imaging.white_tile import measure_light

# In the state folder, which the station's user may write.
USUAL_NAME = "calibration.npz"


@dataclass(frozen=True)
class Calibrated:
    source: str
    file: str
    gains: dict[str, tuple[float, float]]
    """The least and the greatest, by colour."""
    line_to_add: str | None
    """None if the configuration names the file already."""


def calibrate(config: Config, picture: Path | None) -> Calibrated:
    camera = config.camera
    snapshot = Snapshot(read_picture(picture), str(picture)) if picture else take_snapshot(config)
    if (frame := snapshot.frame) is None:
        raise InputError(f"There is no picture: {snapshot.source}. Let the white tile pass, or give --picture.")
    height, width = frame.shape[:2]
    if (camera.width or width, camera.height or height) != (width, height):
        raise InputError(f"The picture is {width}x{height}, unlike the size under [camera]. Give a whole frame.")
    calibration = measure_light(frame, camera.framing)
    path = camera.calibration or config.line.state_dir / USUAL_NAME
    save_calibration(calibration, path)
    by_colour = zip(("blue", "green", "red"), calibration.gains.T, strict=True)
    return Calibrated(
        snapshot.source,
        str(path),
        {colour: (round(float(gains.min()), 3), round(float(gains.max()), 3)) for colour, gains in by_colour},
        None if camera.calibration else tomlkit.dumps({"calibration": str(path)}).strip(),
    )
