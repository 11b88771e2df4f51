"""Puts a backup's files where its configuration wants them. Whatever is there is renamed, never deleted."""

import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from pydantic import ValidationError

from station.commissioning.backup import CONFIG, CONTENTS, FILES, STATE, Contents, named_files
from station.config import Config, read_toml
from station.errors import InputError
from station.line.state_folder import claim


class Restoration:
    """An unpacked backup."""

    def __init__(self, unpacked: Path, config_path: Path | None) -> None:
        self.config_path = (
            config_path or Contents.model_validate_json((unpacked / CONTENTS).read_bytes()).config
        ).absolute()
        self.config = read_toml(unpacked / CONFIG, Config, folder=self.config_path.parent)
        places = {self.config_path: unpacked / CONFIG, self.config.line.state_dir: unpacked / STATE}
        places |= {place: unpacked / FILES / key for key, place in named_files(self.config)}
        # Outer folders first, since a model may lie inside the state folder.
        self.places = {place: places[place] for place in sorted(places) if places[place].exists()}

    def carry_out(self) -> list[Path]:
        """Returns what was set aside."""
        stamp, set_aside = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}", []
        with claim(self.config.line.state_dir):
            for place, source in self.places.items():
                place.parent.mkdir(parents=True, exist_ok=True)
                # Beside its place first, so that a full disk leaves what is there as it was.
                arrived = Path(shutil.move(source, place.with_name(f"{place.name}.restoring-{stamp}")))
                if place.is_symlink() or place.is_file() or (place.is_dir() and any(place.iterdir())):
                    set_aside.append(place.rename(place.with_name(f"{place.name}.before-{stamp}")))
                arrived.replace(place)
        return set_aside


@contextmanager
def unpack(archive: Path, config_path: Path | None) -> Iterator[Restoration]:
    # Not /tmp, which may be memory.
    with tempfile.TemporaryDirectory(prefix="station-restore-", dir="/var/tmp") as folder:
        try:
            with ZipFile(archive) as zipped:
                Contents.model_validate_json(zipped.read(CONTENTS))
                if sum(part.file_size for part in zipped.infolist()) > shutil.disk_usage(folder).free:
                    raise InputError(f"{archive} holds more than /var/tmp has room for. Free some space there.")
                for part in zipped.infolist():
                    # `extract` keeps every name inside the folder, but not a file's permissions.
                    Path(zipped.extract(part, folder)).chmod(
                        part.external_attr >> 16 & 0o777 | 0o600 | 0o100 * part.is_dir()
                    )
            yield Restoration(Path(folder), config_path)
        except (BadZipFile, KeyError, zlib.error) as error:
            raise InputError(f"{archive} is not a whole backup of a station: {error}. Try an earlier one.") from None
        except ValidationError:
            raise InputError(f"{archive} is from a newer release. Upgrade station first.") from None
        except OSError as error:
            raise InputError(f"Cannot restore {archive}: {error}. Check the permissions and the free space.") from None
