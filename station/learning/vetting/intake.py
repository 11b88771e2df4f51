"""Copies a bundle from a folder or a zip, so that what is checked cannot change before it runs."""

import errno
import os
import shutil
import stat
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from station.errors import InputError
from station.grading.bundle import MANIFEST, Bundle, load_bundle
from station.grading.onnx_file import require_content, stays_inside
from station.imaging.pictures import find_pictures
from station.learning.destination import REFERENCE, REPORT, folder_name
from station.records.pictures import RESERVE_BYTES

MOST_FILES = 5000
MOST_DEPTH = 8
# Weights and JPEGs hardly shrink, so a large zip that expands this much holds something else.
MOST_EXPANSION = 100
_SMALL_BYTES = 50_000_000
DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)
_ZIP_AGAIN = "Zip the bundle's folder again."


def copy_bundle(bundle: Bundle, target: Path, most_bytes: int) -> Bundle:
    """Copy the files that belong to it, and no others."""
    folder = bundle.folder
    extras = {
        path.relative_to(folder): path.stat().st_size
        for path in (folder / REPORT, *find_pictures(folder / REFERENCE)[:MOST_FILES])
        if os.access(path, os.R_OK) and path.is_file() and path.resolve().is_relative_to(folder.resolve())
    }
    sizes = {Path(file): (folder / file).stat().st_size for file in bundle.digests} | extras
    _require_room(folder, sum(sizes.values()), target, most_bytes)
    for file in sizes:
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copyfile(folder / file, target / file)
        except OSError as error:
            if error.errno in DISK_FAULTS:
                raise
            raise InputError(f"Cannot copy {folder / file}: {error.strerror}. Copy the whole bundle again.") from None
    if (copy := load_bundle(target)).hash != bundle.hash:
        raise InputError(f"{folder} changed while it was read. Try again when the copy has ended.")
    return copy


def unzip(source: Path, target: Path, most_bytes: int) -> Path:
    """Unpack plain files, and return the folder that holds the manifest."""
    try:
        with source.open("rb") as file:
            require_content(head := file.read(64), source)
        if not head.startswith(b"PK"):
            raise InputError(
                f"{source} is not a bundle's folder or a zip. Copy one member over its namesake in the configured "
                "bundle, or make a bundle of it with `station model import`."
            )
        with _open_zip(source) as archive:
            files = _plain_files(archive, source)
            size = sum(entry.file_size for entry in files.values())
            if size > max(_SMALL_BYTES, MOST_EXPANSION * source.stat().st_size):
                raise InputError(f"{source} would swell to {size / 1e6:,.0f} MB, as no bundle does. {_ZIP_AGAIN}")
            # It is unpacked, and then copied.
            _require_room(source, size, target, most_bytes, copies=2)
            folder = _only_bundle(list(files), source)
            for name, entry in files.items():
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                # The reader stops at the size that the entry declares, whatever its data holds.
                with archive.open(entry) as packed, (target / name).open("xb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            return target / folder
    except zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError:
        raise InputError(f"{source} is truncated or damaged. Copy it again, to the end.") from None
    except OSError as error:
        if error.errno in DISK_FAULTS:
            raise
        raise InputError(f"Cannot unpack {source}: {error.strerror}. Check its permissions, or zip it again.") from None


def require_readable_names(bundle: Bundle, source: Path) -> None:
    """Refuse an unpacked bundle in which a grade's reference pictures lie under a garbled name."""
    wanted = {folder_name(grade) for grade in bundle.grades}
    present = {path.parent.name for path in find_pictures(bundle.folder / REFERENCE)}
    if (missing := sorted(name for name in wanted - present if not name.isascii())) and present - wanted:
        raise InputError(
            f"{source} lacks the reference pictures of {', '.join(missing)}, because the program that zipped it has "
            "garbled their folder's name. Zip it with UTF-8 names, or install the folder itself."
        )


def _open_zip(source: Path) -> zipfile.ZipFile:
    """A zip need not say how its names are spelled. Linux and macOS write UTF-8, and a Turkish Windows cp857."""
    for encoding in ("utf-8", "cp857"):
        with suppress(UnicodeDecodeError):
            return zipfile.ZipFile(source, metadata_encoding=encoding)
    return zipfile.ZipFile(source)


def _plain_files(archive: zipfile.ZipFile, source: Path) -> dict[Path, zipfile.ZipInfo]:
    if len(archive.infolist()) > MOST_FILES:
        raise InputError(f"{source} holds over {MOST_FILES} files. Zip the bundle's folder alone.")
    files = {}
    for entry in archive.infolist():
        # Some Windows programs write their own separator.
        name = entry.filename.replace("\\", "/")
        if name == "./":
            continue
        fault = None
        if not stays_inside(name):
            fault = "leads outside the bundle"
        elif stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
            fault = "is a link or a device, not a file"
        elif name.count("/") > MOST_DEPTH:
            fault = f"lies over {MOST_DEPTH} folders deep"
        elif entry.flag_bits & 1:
            fault = "needs a password"
        elif entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            fault = "is packed by another method than Deflate"
        elif Path(name) in files:
            fault = "is there twice"
        if fault:
            raise InputError(f"{source} holds {name[:200]!r}, which {fault}. {_ZIP_AGAIN}")
        if not name.endswith("/"):
            files[Path(name)] = entry
    return files


def _only_bundle(files: list[Path], source: Path) -> Path:
    folders = [file.parent for file in files if file.name == MANIFEST]
    if len(folders) != 1:
        holds = f"{len(folders)} bundles" if folders else f"no {MANIFEST}"
        raise InputError(f"{source} holds {holds}. Zip one folder that `station train` or `station model import` made.")
    return folders[0]


def _require_room(source: Path, size: int, target: Path, most_bytes: int, copies: int = 1) -> None:
    if size > most_bytes:
        raise InputError(
            f"{source} holds {size / 1e6:,.1f} MB, and a bundle may have {most_bytes / 1e6:,.1f}. "
            "Use a smaller model, or raise store_gb under [models]."
        )
    if shutil.disk_usage(target.parent).free < copies * size + RESERVE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
