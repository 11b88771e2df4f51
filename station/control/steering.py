"""What people have set on the running line. It is kept in the state folder, and outlasts a restart."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from station.files import replacing

FILE = "steering.json"

Lot = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)]
Share = Annotated[float, Field(ge=0, le=1)]


class Steering(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    held_by: str | None = None  # Who is sending every slab to the manual lane.
    lot: Lot | None = None
    min_confidence: dict[int, Share] = {}  # By product. It takes the place of the configuration's.


def read_steering(state_dir: Path) -> Steering:
    try:
        return Steering.model_validate_json((state_dir / FILE).read_bytes())
    except FileNotFoundError:
        return Steering()
    except OSError, ValidationError:
        # The line may have been held, and only a person can say that it was not.
        return Steering(held_by=f"the station, which cannot read {FILE}")


def write_steering(state_dir: Path, steering: Steering) -> None:
    with replacing(state_dir / FILE) as partial:
        partial.write_text(steering.model_dump_json(indent=1), encoding="utf-8")
