import json
import shutil
import time
import zipfile
from pathlib import Path

import pytest

from station import SHIPPED
from station.commissioning.backup import back_up
from station.config import Config, read_toml
from station.control.channel import ask
from station.control.steering import read_steering
from station.errors import InputError
from station.grading.bundle import load_bundle
from station.records.backup_note import BackupNote, expect_backup, read_note
from station.records.decisions import read_rows
from station.records.pictures import find_picture, keep_for_good
from station.records.users import Users
from tests.lines import PATIENCE_S, answered, ready_line, station


def test_spare_pc_gets_all_that_it_needs_from_a_running_line(tmp_path):
    with ready_line() as plant:
        shutil.copytree(SHIPPED / "demo", plant.config.parent / "model")
        plant.config.write_text(plant.config.read_text().replace(str(SHIPPED / "demo"), "model"))
        plant.config.write_text(plant.config.read_text().replace(str(plant.scene.view), "scene/view"))
        ask(plant.state_dir, "set_lot", lot="Blok 7", by="shift-1")
        Users(plant.state_dir).add("engineer", "engineer", "a long password")
        reviewed, routine = (outcome.record["picture"] for outcome in answered(plant, 2))
        assert plant.wait(lambda: find_picture(plant.state_dir, routine), PATIENCE_S)
        keep_for_good(plant.state_dir, reviewed)
        done = station("backup", "--config", plant.config, "--to", tmp_path / "backups", "--json")
        rows = list(read_rows(plant.state_dir))
    archive, spare = Path(json.loads(done.stdout)["backup"]), tmp_path / "spare"
    assert archive.stat().st_mode & 0o077 == 0

    assert station("restore", archive, "--config", spare / "line.toml", "--yes").returncode == 0
    assert list(read_rows(spare / "state")) == rows
    assert load_bundle(spare / "model").hash == load_bundle(SHIPPED / "demo").hash
    assert read_steering(spare / "state").lot == "Blok 7"
    assert "engineer" in station("user", "list", "--config", spare / "line.toml").stdout
    assert find_picture(spare / "state", reviewed)
    assert not find_picture(spare / "state", routine)


def test_failed_backup_raises_an_alarm_until_one_succeeds(tmp_path):
    with ready_line(settings={"backup": {"folder": str(tmp_path / "disk/backups")}}) as plant:
        done = station("backup", "--config", plant.config)
        assert (done.returncode, "Traceback" in done.stderr) == (2, False)
        assert plant.wait(lambda: 404 in (alarm["code"] for alarm in plant.heard("alarm")), PATIENCE_S)
        (tmp_path / "disk").mkdir()
        assert station("backup", "--config", plant.config).returncode == 0
        assert plant.wait(lambda: 404 in (alarm["code"] for alarm in plant.heard("alarm cleared")), PATIENCE_S)


def test_backup_that_has_stopped_running_is_trouble():
    note = BackupNote(tried=time.time())
    assert (note.trouble(note.tried + 86400), bool(note.trouble(note.tried + 3 * 86400))) == (None, True)


def test_backup_that_has_never_run_falls_overdue(tmp_path):
    assert [bool(expect_backup(tmp_path, day * 86400)) for day in (100, 101, 102, 103)] == [False, False, False, True]


def test_only_the_newest_backups_stay(init, tmp_path):
    config = read_toml(path := init(backup={"folder": "state/backups", "keep": 2}), Config)
    (tmp_path / "state/backups").mkdir(parents=True)
    (other := tmp_path / "state/backups/notes.zip").touch()
    made = [back_up(path, config) for _ in range(4)]
    assert set((tmp_path / "state/backups").iterdir()) == {*made[-2:], other}
    assert not any("backups" in name for name in zipfile.ZipFile(made[-1]).namelist())


def test_backup_with_a_gap_fails_and_leaves_the_older_ones(init, tmp_path):
    config = read_toml(path := init(backup={"folder": "backups", "keep": 1}), Config)
    with pytest.raises(InputError, match="state is missing"):
        back_up(path, config)
    (tmp_path / "state").mkdir()
    whole = back_up(path, config)
    (tmp_path / "state/users.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match=r"users\.sqlite is damaged"):
        back_up(path, config)
    assert whole.exists()
    assert "users.sqlite" in read_note(tmp_path / "state").trouble(time.time())


def test_restoring_deletes_nothing_and_asks_first(init, tmp_path):
    (tmp_path / "state").mkdir()
    archive = back_up(path := init(), read_toml(path, Config), tmp_path / "backups")
    original = path.read_text()
    path.write_text("newer")
    assert (station("restore", archive, input="n\n").returncode, path.read_text()) == (1, "newer")
    (set_aside,) = json.loads(station("restore", archive, "--yes", "--json").stdout)["set_aside"]
    assert (path.read_text(), Path(set_aside).read_text()) == (original, "newer")


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: data.replace(b"[plc]", b"[plx]")])
def test_damaged_backup_is_refused_whole(init, tmp_path, damage):
    (tmp_path / "state").mkdir()
    archive = back_up(path := init(), read_toml(path, Config), tmp_path / "backups")
    archive.write_bytes(damage(archive.read_bytes()))
    done = station("restore", archive, "--config", tmp_path / "spare/line.toml", "--yes")
    assert (done.returncode, "not a whole backup" in done.stderr, (tmp_path / "spare").exists()) == (2, True, False)


def test_format_1_opens(tmp_path):
    archive = Path(__file__).parents[1] / "formats/backup-1.zip"
    assert station("restore", archive, "--config", tmp_path / "line1.toml", "--yes").returncode == 0
    assert read_steering(read_toml(tmp_path / "line1.toml", Config).line.state_dir).lot == "Blok 7"
    assert (tmp_path / "camera.pfs").read_text() == "Gain\t2\n"
