import re
import unicodedata
from pathlib import Path

import pytest

from station.config import MAX_TOML_BYTES, Config, read_toml
from station.errors import InputError

SMALLEST = """\
[camera]
kind = "folder"
path = "incoming"

[plc]
host = "127.0.0.1"

[products.1]
model = "models/grey-lais"
lanes = { A = 1, "Çizgili" = 2 }
"""
HOST = 'host = "127.0.0.1"'
FOLDER = 'kind = "folder"\npath = "incoming"'


@pytest.fixture
def read(tmp_path):
    def written(text):
        path = tmp_path / "station.toml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_toml(path, Config)

    return written


def test_smallest_file_gets_the_documented_defaults(read):
    config = read(SMALLEST)
    assert (config.plc.role, config.plc.port, config.plc.unit) == ("client", 502, 1)
    assert (config.plc.read_address, config.plc.write_address, config.plc.silence_s) == (0, 100, 1)
    assert (config.line.budget_ms, config.camera.quiet_s, config.products[1].min_confidence) == (250, 1, 0.5)


def test_relative_paths_start_from_the_files_folder(read, tmp_path):
    config = read(SMALLEST)
    assert config.camera.path == tmp_path / "incoming"
    assert config.products[1].model == tmp_path / "models/grey-lais"
    assert config.line.state_dir == tmp_path / "state"


def test_absolute_and_home_paths_stand_as_they_are(read, tmp_path):
    for written, meant in (("/srv/in", Path("/srv/in")), ("~/in", Path.home() / "in"), ("~$in", tmp_path / "~$in")):
        assert read(SMALLEST.replace("incoming", written)).camera.path == meant


@pytest.mark.parametrize(
    "saved",
    [SMALLEST.encode("utf-8-sig"), SMALLEST.replace("\n", "\r\n"), unicodedata.normalize("NFD", SMALLEST)],
    ids=["byte order mark", "Windows line ends", "macOS accents"],
)
def test_file_saved_by_another_system_reads_the_same(read, saved):
    assert read(saved) == read(SMALLEST)


def test_serial_number_may_be_typed_without_quotes(read):
    camera = read(SMALLEST.replace(FOLDER, 'kind = "basler"\nserial = 40123456')).camera
    assert (camera.serial, camera.emulated) == ("40123456", False)


@pytest.mark.parametrize(
    "link",
    [
        'host = "fd00::10"',
        'host = "plc-1.plant"',
        'serial_port = "/dev/ttyUSB0"',
        'role = "server"',
        'role = "server"\nhost = "0.0.0.0"\npeers = ["192.0.2.10"]',
        f"{HOST}\nwrite_address = 10",
        f"{HOST}\nread_address = 14\nwrite_address = 0",
    ],
)
def test_every_kind_of_link_is_accepted(read, link):
    assert read(SMALLEST.replace(HOST, link))


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (HOST, f"{HOST}\nprot = 502", "plc.prot: unknown key"),
        (HOST, "", "add host"),
        (HOST, 'host = "127.0.0.1:502"', "plc.host: give the address or name alone"),
        (HOST, 'host = "127.0.0.1 "', "plc.host: give the address or name alone"),
        (HOST, f'{HOST}\nserial_port = "/dev/ttyS0"', "not both"),
        (HOST, 'serial_port = "/dev/ttyS0"\nunit = 0', "unit must be from 1 to 247"),
        (HOST, f'{HOST}\npeers = ["127.0.0.2"]', "peers works only"),
        (HOST, 'role = "server"\nhost = "0.0.0.0"', "needs the PLC's address"),
        (HOST, f"{HOST}\nwrite_address = 9", "overlap"),
        (HOST, f"{HOST}\nread_address = 113", "overlap"),
        (HOST, f"{HOST}\nwrite_address = 65523", "plc.write_address"),
        (HOST, f"{HOST}\nsilence_s = nan", "plc.silence_s"),
        (HOST, f"{HOST}\nsilence_s = 1,5", "line 7"),
        ('"folder"', '"Folder"', 'camera: write kind = "basler", "genicam" or "folder"'),
        ('kind = "folder"', "", 'camera: write kind = "basler", "genicam" or "folder"'),
        ('path = "incoming"', "", "path: missing"),
        ('"incoming"', r'"pictures\new"', "write the path with /"),
        (FOLDER, 'kind = "basler"\nserial = "4012"\nemulator_pictures = "x"', "only with the emulator"),
        ("products.1", "products.grey", "by the PLC's number"),
        ("products.1", "products.01", "no leading zero"),
        ("products.1", "products.32768", "32767"),
        ("A = 1,", "", "at least 2"),
        ("A = 1", "A = 0", "products.1.lanes.A"),
        ("A = 1", "A = true", "products.1.lanes.A"),
        ("lanes", "min_confidence = 60\nlanes", "min_confidence: Input should be less than or equal to 1"),
    ],
)
def test_mistake_is_named_with_its_file(read, right, wrong, message):
    with pytest.raises(InputError, match=rf"(?s)station\.toml.*{re.escape(message)}"):
        read(SMALLEST.replace(right, wrong))


def test_all_mistakes_are_listed_at_once(read):
    with pytest.raises(InputError, match=r"camera: missing.*\n.*plc: missing.*\n.*products: missing"):
        read("")


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (SMALLEST.encode("utf-16"), "not UTF-8"),
        (SMALLEST.encode("cp1254"), "not UTF-8"),
        (SMALLEST + "#" * MAX_TOML_BYTES, "larger than 1 MB"),
        ("a = " + "[" * 5000, "nests"),
    ],
    ids=["UTF-16", "Turkish code page", "too large", "too deep"],
)
def test_file_that_is_no_settings_file_is_refused(read, saved, message):
    with pytest.raises(InputError, match=message):
        read(saved)


def test_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent\.toml: No such file"):
        read_toml(tmp_path / "absent.toml", Config)
