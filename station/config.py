"""The station's one TOML file."""

import tomllib
import unicodedata
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    IPvAnyAddress,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from station.errors import InputError, explain

MAX_TOML_BYTES = 1_000_000
PLC_BLOCK_WORDS = 10
STATION_BLOCK_WORDS = 14


def _from_file_folder(path: Path, info: ValidationInfo) -> Path:
    # Not resolved: a model's path may be a link that an engineer moves later.
    return Path((info.context or {}).get("folder", "."), path.expanduser()).absolute()


Location = Annotated[Path, AfterValidator(_from_file_folder)]
Word = Annotated[int, Field(ge=1, le=32767)]
Device = Literal["auto", "cpu", "cuda"]
# One name can be typed as different code points, and macOS spells folder names in the other form.
GradeName = Annotated[str, Field(min_length=1), AfterValidator(lambda name: unicodedata.normalize("NFC", name))]


class Table(BaseModel):
    """A table of a TOML file that people write: unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Crop(Table):
    """The part of the camera's frame that holds the slab, in pixels."""

    x: int = Field(ge=0)
    y: int = Field(ge=0)
    width: int = Field(ge=16)
    height: int = Field(ge=16)


T = TypeVar("T", bound=BaseModel)


def read_toml(path: Path, shape: type[T]) -> T:
    """Read a file that a person wrote. Relative paths in it start from its folder."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TOML_BYTES + 1)
        if len(data) > MAX_TOML_BYTES:
            raise InputError(f"{path} is larger than 1 MB, which no settings file is. Check the path.")
        return shape.model_validate(tomllib.loads(data.decode("utf-8-sig")), context={"folder": path.parent})
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except RecursionError:
        raise InputError(f"{path} nests brackets hundreds deep, which no settings file does. Check the path.") from None
    except ValidationError as error:
        raise InputError(f"{path} needs correcting:\n{explain(error)}") from None
