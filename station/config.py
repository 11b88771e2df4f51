"""The station's one TOML file. The docstring under each key is its text in the manual and in `station init`."""

import re
import tomllib
import unicodedata
from contextlib import suppress
from datetime import time
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyAddress,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from station.errors import InputError, explain

MAX_TOML_BYTES = 1_000_000
PLC_BLOCK_WORDS = 10
STATION_BLOCK_WORDS = 14
LOOPBACK = ("127.0.0.1", "::1", "localhost")


def _from_file_folder(path: Path, info: ValidationInfo) -> Path:
    if re.search(r"[\x00-\x1f]", str(path)):
        raise ValueError("a backslash in it was read as an escape; write the path with /")
    with suppress(RuntimeError):  # No such user, so the ~ is part of a name.
        path = path.expanduser()
    # Not resolved: a model's path may be a link that an engineer moves later.
    return Path((info.context or {}).get("folder", "."), path).absolute()


def _host_alone(host: str) -> str:
    if re.search(r"[\s/]", host) or host.count(":") == 1:
        raise ValueError('give the address or name alone, as in "192.168.0.10"; the port has its own key')
    return host


def _plain_number(key: object) -> object:
    # TOML would let [products.01] stand beside [products.1], and one would silently replace the other.
    if not re.fullmatch("0|[1-9][0-9]*", str(key)):
        raise ValueError("name a product by the PLC's number for it, with no leading zero, as in [products.1]")
    return key


Location = Annotated[Path, AfterValidator(_from_file_folder)]
Word = Annotated[int, Field(ge=1, le=32767, strict=True)]
ProductNumber = Annotated[int, Field(ge=0, le=32767), BeforeValidator(_plain_number)]
Device = Literal["auto", "cpu", "cuda", "cuda-fp16"]
Belt = Literal["auto", "dark", "light", "none"]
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


class Framing(Table):
    """All that lies between one camera's frame and the picture of its slab."""

    crop: Crop | None = None
    belt: Belt = "auto"
    calibration: Path | None = None


AUTO = Framing()
CUT = Framing(belt="none")
"""For a picture that shows the slab alone."""


class _Camera(Table):
    width: int | None = Field(None, ge=16, le=20000)
    """Frame width in pixels. A frame of another size is refused."""
    height: int | None = Field(None, ge=16, le=20000)
    """Frame height in pixels."""
    crop: Crop | None = None
    """The part of the frame to look at, as `{ x = 0, y = 10, width = 1024, height = 512 }`."""
    belt: Belt = "auto"
    """Whether the belt is darker or lighter than the stone, or not in view. `"auto"` judges each frame."""
    calibration: Location | None = None
    """The file that `station camera calibrate` writes, which evens out light and colour. Keep it in `state_dir`."""
    quiet_s: float = Field(1.0, ge=0.01, le=60)
    """For a source without a clock: the pause after a lost or unasked frame. No frame may be later than this."""

    @property
    def framing(self) -> Framing:
        return Framing(crop=self.crop, belt=self.belt, calibration=self.calibration)


class TriggeredSettings(_Camera):
    """A camera that the station itself sets up."""

    serial: str = Field(min_length=1, coerce_numbers_to_str=True)
    """The serial number on the camera."""
    trigger: Literal["software", "hardware"] = "software"
    """Who fires the camera: the station as it arms, or the PLC by wire."""
    trigger_line: str = "Line1"
    """The camera's input for a hardware trigger."""
    exposure_us: float | None = Field(None, gt=0)
    """Exposure in microseconds. It switches automatic exposure off."""
    gain_db: float | None = None
    """Gain in decibels. It switches automatic gain off."""
    pixel_format: str | None = None
    """Such as `"BGR8"`, `"BayerRG8"` or `"Mono8"`."""


class BaslerSettings(TriggeredSettings):
    kind: Literal["basler"]
    """A Basler camera, through pylon. The serial number `"0815-0000"` is pylon's emulator."""
    pfs: Location | None = None
    """A feature file saved by pylon Viewer. It is loaded first, and the keys here overrule it."""
    emulator_pictures: Location | None = None
    """For the emulator: a folder of pictures that it shows in turn."""

    @property
    def emulated(self) -> bool:
        """Whether the serial number is one of those that pylon gives its emulated cameras."""
        return self.serial.startswith("0815-")

    @model_validator(mode="after")
    def _pictures_need_the_emulator(self) -> Self:
        if self.emulator_pictures and not self.emulated:
            raise ValueError('emulator_pictures works only with the emulator, serial = "0815-0000"')
        return self


class GenicamSettings(TriggeredSettings):
    kind: Literal["genicam"]
    """Another maker's GenICam camera, through that maker's driver."""
    cti: Location
    """The driver's GenTL producer: a `.cti` file that comes with the maker's software."""


class FolderSettings(_Camera):
    kind: Literal["folder"]
    """A machine whose own software saves a picture of each slab."""
    path: Location
    """The folder that it saves into, on this PC. Its files are only read."""


def _known_kind(table: object) -> object:
    if isinstance(table, dict) and table.get("kind") not in ("basler", "genicam", "folder"):
        raise ValueError('write kind = "basler", "genicam" or "folder"')
    return table


CameraSettings = Annotated[
    BaslerSettings | GenicamSettings | FolderSettings, Field(discriminator="kind"), BeforeValidator(_known_kind)
]


class PlcSettings(Table):
    role: Literal["client", "server"] = "client"
    """The station's role in Modbus."""
    host: Annotated[str, Field(min_length=1), AfterValidator(_host_alone)] | None = None
    """As client, the PLC's address. As server, the address to listen on; without it, loopback."""
    port: int = Field(502, ge=1, le=65535)
    """The TCP port."""
    peers: tuple[IPvAnyAddress, ...] = ()
    """As server, the addresses that may connect. Without it, only loopback may."""
    serial_port: str | None = Field(None, pattern="^/")
    """For Modbus RTU in place of `host`, such as `"/dev/ttyUSB0"`."""
    baud: int = Field(115200, ge=9600, le=4_000_000)
    """RTU only."""
    parity: Literal["N", "E", "O"] = "E"
    """RTU only: none, even or odd."""
    stop_bits: Literal[1, 2] = 1
    """RTU only."""
    unit: int = Field(1, ge=0, le=255)
    """The Modbus unit (slave) number."""
    read_address: int = Field(0, ge=0, le=65536 - PLC_BLOCK_WORDS)
    """The first register of the PLC block, counted from 0."""
    write_address: int = Field(100, ge=0, le=65536 - STATION_BLOCK_WORDS)
    """The first register of the station block, counted from 0."""
    poll_ms: float = Field(5, ge=1, le=50)
    """The time from one read of the PLC block to the next."""
    idle_poll_ms: float = Field(20, ge=1, le=50)
    """The same once no slab has come for 2 s. It saves processor time, but the next slab is seen later."""
    timeout_ms: float = Field(200, ge=10, le=5000)
    """How long a request may take."""
    silence_s: float = Field(1.0, ge=0.2, le=30)
    """A beat that stands still for this long means a dead PLC."""

    @model_validator(mode="after")
    def _one_whole_link(self) -> Self:
        if self.serial_port and self.host:
            raise ValueError("give host (Modbus TCP) or serial_port (Modbus RTU), not both")
        if self.role == "client" and not (self.host or self.serial_port):
            raise ValueError("add host, the PLC's address, or serial_port for Modbus RTU")
        if self.serial_port and not 1 <= self.unit <= 247:
            raise ValueError("on Modbus RTU, unit must be from 1 to 247")
        if self.peers and (self.role == "client" or self.serial_port):
            raise ValueError('peers works only with role = "server" on Modbus TCP')
        if self.role == "server" and self.host not in (None, "127.0.0.1", "::1", "localhost") and not self.peers:
            raise ValueError('a server that listens on the network needs the PLC\'s address, as in peers = ["…"]')
        if -STATION_BLOCK_WORDS < self.write_address - self.read_address < PLC_BLOCK_WORDS:
            raise ValueError("the blocks at read_address (10 words) and write_address (14 words) overlap; move one")
        return self


class LineSettings(Table):
    budget_ms: int = Field(250, ge=1, le=30000)
    """From the trigger (a hardware trigger or a folder: the frame's arrival) until the result is written."""
    state_dir: Location = Field(Path("state"), validate_default=True)
    """The station's own folder: records, pictures, users and copies of models."""
    device: Device = "auto"
    """Where the model runs. `"auto"` keeps a small INT8 model on the CPU. `"cuda"` without a GPU is an error."""


class RecordSettings(Table):
    pictures: Literal["all", "doubtful", "none"] = "all"
    """Whose pictures to keep. `"doubtful"` includes the manual lane's."""
    pictures_gb: float = Field(20, gt=0)
    """The most room for pictures. Reviewed ones do not count, and are never removed."""
    doubtful_below: float = Field(0.7, ge=0, le=1)
    """A grade with less confidence than this is doubtful."""


class ModelSettings(Table):
    settle_s: float = Field(1.0, ge=0.1, le=600)
    """Copied model files must lie still this long before they are checked."""
    store_gb: float = Field(5, gt=0)
    """The most room for copies of models. One model may take a third of it."""
    check_memory_mb: int = Field(2000, ge=200)
    """A model whose check needs more memory is refused."""
    check_seconds: float = Field(120, ge=1, le=3600)  # Of the processor's time.
    """A model whose check takes longer is refused."""

    @property
    def bundle_bytes(self) -> int:
        """The largest bundle. The store must hold the running one, the one before it and a candidate."""
        return round(self.store_gb * 1e9 / 3)


class ConsoleSettings(Table):
    port: int | None = Field(None, ge=1, le=65535)
    """Without it, there is no console."""
    host: Annotated[str, Field(min_length=1), AfterValidator(_host_alone)] = "127.0.0.1"
    """The address to listen on. `"0.0.0.0"` lets other PCs in, and then viewing needs a sign-in too."""
    title: str = Field("Station", min_length=1, max_length=40)
    """The line's name, on every page."""
    language: str = Field("en", pattern="^[a-z]{2,3}$")
    """`"en"` or `"tr"`, until a person chooses another."""
    names: tuple[Annotated[str, AfterValidator(_host_alone)], ...] = ()
    """Further host names that browsers use for this PC."""
    tls_certificate: Location | None = None
    """A PEM file. With `tls_key`, the console speaks HTTPS."""
    tls_key: Location | None = None
    """The certificate's private key, as a PEM file."""
    session_hours: float = Field(12, ge=0.1, le=720)
    """How long a sign-in lasts."""

    @property
    def local(self) -> bool:
        """Whether only this PC reaches the console. A name means that a proxy may bring others."""
        return self.host in LOOPBACK and not self.names

    @property
    def url(self) -> str:
        host = self.names[0] if self.names and self.host in ("0.0.0.0", "::") else self.host
        return f"{'https' if self.tls_key else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}/"

    @model_validator(mode="after")
    def _whole_tls(self) -> Self:
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise ValueError("TLS needs both tls_certificate and tls_key")
        return self


class BackupSettings(Table):
    folder: Location | None = None
    """Where `station backup` writes. Put it on another disk, and give each station its own."""
    keep: int = Field(7, ge=1, le=1000)
    """How many backups stay there."""


class Product(Table):
    model: Location | None = None
    """The bundle's folder. Without it, slabs go to the manual lane and their pictures are kept for grading."""
    lanes: dict[GradeName, Word] = Field(min_length=2, max_length=50)
    """For each of the model's grades, the number that the PLC gets. The manual lane is 0."""
    min_confidence: float = Field(0.5, ge=0, le=1)
    """A slab below this goes to the manual lane. A value set in the console overrules it."""
    min_members: int | None = Field(None, ge=1)
    """Lets so many finished members decide when the budget runs out. Without it, a grade needs all."""


class Shift(Table):
    """A shift lasts until the next one starts, so every slab has one."""

    name: str = Field(min_length=1, max_length=40, coerce_numbers_to_str=True)
    """As reports show it."""
    start: time
    """Local time, such as `"06:00"`."""

    @field_validator("start", mode="before")
    @classmethod
    def _hour_and_minute(cls, given: object) -> time:
        if not (parts := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(given).strip())):
            raise ValueError('give a local time from "00:00" to "23:59"')
        return time(int(parts[1]), int(parts[2]))


def _distinct(shifts: tuple[Shift, ...]) -> tuple[Shift, ...]:
    if len({shift.name for shift in shifts}) < len(shifts) or len({shift.start for shift in shifts}) < len(shifts):
        raise ValueError("give each shift a name and a start of its own")
    return tuple(sorted(shifts, key=lambda shift: shift.start))


Shifts = Annotated[tuple[Shift, ...], Field(min_length=1, max_length=24), AfterValidator(_distinct)]
THREE_SHIFTS = (Shift(name="1", start=time(6)), Shift(name="2", start=time(14)), Shift(name="3", start=time(22)))


class Config(Table):
    camera: CameraSettings
    plc: PlcSettings
    line: LineSettings = Field(default_factory=dict, validate_default=True)
    records: RecordSettings = RecordSettings()
    models: ModelSettings = ModelSettings()
    shifts: Shifts = THREE_SHIFTS
    console: ConsoleSettings = ConsoleSettings()
    backup: BackupSettings = BackupSettings()
    products: dict[ProductNumber, Product] = Field(min_length=1, max_length=100)


def read_toml[T: BaseModel](path: Path, shape: type[T], folder: Path | None = None) -> T:
    """Read a file that a person wrote. Relative paths in it start from `folder`, which is normally its own."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TOML_BYTES + 1)
        if len(data) > MAX_TOML_BYTES:
            raise InputError(f"{path} is larger than 1 MB, which no settings file is. Check the path.")
        return shape.model_validate(tomllib.loads(data.decode("utf-8-sig")), context={"folder": folder or path.parent})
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
