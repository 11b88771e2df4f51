"""A watched folder on the real file system. The kernel queues each change at once, so no test waits."""

import os
import shutil
import sys
from collections import Counter

import cv2
import numpy as np
import pytest

from station.camera import folder as folder_module
from station.camera.source import CameraError
from station.config import FolderSettings


def stone(number):
    return np.random.default_rng(number).integers(0, 256, (48, 96, 3), dtype=np.uint8)


def encoded(number, suffix=".png"):
    return cv2.imencode(suffix, stone(number))[1].tobytes()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "incoming").mkdir()
    return tmp_path / "incoming"


@pytest.fixture
def watch(opened, folder):
    return lambda path=folder: opened(FolderSettings(kind="folder", path=path))


def takes(camera, armed, number):
    """Whether the one frame that has arrived shows this slab, and counts as exposed after the arm."""
    grab = camera.grab(0)
    return np.array_equal(grab.frame, stone(number)) and grab.exposed > armed and camera.grab(0) is None


@pytest.mark.parametrize("name", ["slab.png", "SLAB.BMP", "gri laïs 1.tif"])
def test_picture_saved_after_the_arm_is_the_frame(watch, folder, name):
    camera = watch()
    armed = camera.clock()
    (folder / name).write_bytes(encoded(1, name[-4:].lower()))
    assert takes(camera, armed, 1)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif"])
@pytest.mark.parametrize("closed_between", [False, True])
def test_half_written_file_is_taken_only_once_it_is_whole(watch, folder, suffix, closed_between):
    camera, path, data = watch(), folder / f"slab{suffix}", encoded(1, suffix)
    armed = camera.clock()
    with path.open("wb", buffering=0) as file:
        file.write(data[: len(data) // 2])
        if closed_between:
            file.close()
        assert camera.grab(0) is None
        with path.open("ab") as again:
            again.write(data[len(data) // 2 :])
    grab = camera.grab(0)
    assert grab.exposed > armed
    assert np.abs(grab.frame - cv2.imread(str(path)).astype(int)).mean() < 1
    assert camera.grab(0) is None


def test_file_that_looks_whole_is_not_taken_while_its_writer_has_it_open(watch, folder):
    camera, data = watch(), encoded(1, ".bmp")
    armed = camera.clock()
    with (folder / "slab.bmp").open("wb", buffering=0) as file:
        file.write(data[:54].ljust(len(data), b"\0"))
        assert camera.grab(0) is None
        file.seek(0)
        file.write(data)
    assert takes(camera, armed, 1)


@pytest.mark.parametrize("first_name", ["slab.png", "slab.tmp"])
def test_file_begun_before_the_arm_counts_as_older(watch, folder, first_name):
    camera, data = watch(), encoded(1)
    with (folder / first_name).open("wb", buffering=0) as file:
        file.write(data[:100])
        armed = camera.clock()
        file.write(data[100:])
    (folder / first_name).rename(folder / "slab.png")
    assert camera.grab(0).exposed <= armed


def test_older_file_never_becomes_a_frame(watch, folder):
    old = folder / "old.png"
    old.write_bytes(encoded(1))
    camera = watch()
    camera.clock()
    old.read_bytes()
    old.touch()
    old.chmod(0o600)
    old.open("ab").close()
    old.rename(folder / "renamed.png")
    assert camera.grab(0) is None


def test_earlier_slabs_file_that_is_tagged_or_renamed_is_no_new_picture(watch, folder):
    camera, path = watch(), folder / "slab.png"
    path.write_bytes(encoded(1))
    assert camera.grab(0)
    camera.clock()
    with path.open("ab") as file:
        file.write(b"inspected")
    assert camera.grab(0) is None
    path.rename(folder / "done.png")
    assert camera.grab(0) is None


@pytest.mark.parametrize("first_path", ["slab.tmp", ".slab.png", "../slab.png"])
def test_picture_that_is_renamed_into_place_is_taken_once(watch, folder, first_path):
    camera = watch()
    armed = camera.clock()
    (folder / first_path).write_bytes(encoded(1))
    assert camera.grab(0) is None
    (folder / first_path).rename(folder / "slab.png")
    assert takes(camera, armed, 1)


def test_machine_may_save_every_slab_under_one_name(watch, folder):
    camera = watch()
    for number in range(3):
        armed = camera.clock()
        (folder / "latest.png").write_bytes(encoded(number))
        assert takes(camera, armed, number)


@pytest.mark.parametrize(
    ("meddle", "number"),
    [
        pytest.param(lambda path: path.rename(path.with_name("done.png")), 1, id="renamed"),
        pytest.param(lambda path: path.write_bytes(encoded(2)), 2, id="rewritten"),
    ],
)
def test_file_that_changes_while_it_is_read_gives_one_frame(watch, folder, monkeypatch, meddle, number):
    def read_then_meddle(path):
        monkeypatch.undo()
        frame = folder_module.read_picture(path)
        meddle(path)
        return frame

    camera = watch()
    armed = camera.clock()
    (folder / "slab.png").write_bytes(encoded(1))
    monkeypatch.setattr(folder_module, "read_picture", read_then_meddle)
    assert takes(camera, armed, number)


def test_other_files_and_subfolders_are_ignored(watch, folder):
    camera = watch()
    (folder / "today.png").mkdir()
    for name in ("slab.xml", "._slab.png", "Thumbs.db", "today.png/slab.png"):
        (folder / name).write_bytes(encoded(1))
    assert camera.grab(0) is None


def test_file_that_stays_unreadable_is_reported_once_by_name(watch, folder, monkeypatch):
    camera = watch()
    monkeypatch.setattr(folder_module, "DAMAGED_AFTER_S", -1)
    (folder / "slab.png").write_bytes(b"no picture")
    grab = camera.grab(0)
    assert grab.frame is None
    assert "slab.png is not a whole" in grab.problem
    assert camera.grab(0) is None


def test_machines_files_are_never_changed(watch, folder):
    def listing():
        return {path.name: (path.read_bytes(), path.stat().st_ctime_ns) for path in folder.iterdir()}

    (folder / "old.png").write_bytes(encoded(0))
    camera = watch()
    (folder / "new.png").write_bytes(encoded(1))
    (folder / "damaged.png").write_bytes(b"no picture")
    before = listing()
    while camera.grab(0):
        camera.restart()
    camera.close()
    assert listing() == before


def test_folder_of_100_000_pictures_takes_no_more_work_than_an_empty_one(watch, folder, tmp_path):
    def calls_for_one_slab(path):
        calls = Counter()

        def count(frame, event, function):
            if event == "c_call":
                calls[function.__name__] += 1

        data = encoded(1)
        sys.setprofile(count)
        try:
            camera = watch(path)
            camera.clock()
            (path / "slab.png").write_bytes(data)
            assert camera.grab(0).frame is not None
        finally:
            sys.setprofile(None)
        return calls

    for number in range(100_000):
        # Links are quick to make, and a file system allows only so many to one file.
        if number % 10_000 == 0:
            (original := folder / f"{number}.png").write_bytes(encoded(0))
        else:
            os.link(original, f"{folder}/{number}.png")
    for name in ("warm-up", "empty"):
        (tmp_path / name).mkdir()
        empty = calls_for_one_slab(tmp_path / name)
    full = calls_for_one_slab(folder)
    shutil.rmtree(folder)
    assert not {"scandir", "listdir"} & full.keys()
    assert full.total() < 1.5 * empty.total()


def test_missing_folder_is_named(watch, folder):
    with pytest.raises(CameraError, match=r"Cannot watch the folder .*absent: No such file"):
        watch(folder / "absent")


@pytest.mark.parametrize("take_away", [shutil.rmtree, lambda path: path.rename(path.with_name("yesterday"))])
def test_folder_that_was_replaced_is_watched_again(watch, folder, take_away):
    camera = watch()
    take_away(folder)
    folder.mkdir()
    with pytest.raises(CameraError, match=r"replaced|removed"):
        camera.grab(0)
    camera.close()
    camera.open()
    armed = camera.clock()
    (folder / "slab.png").write_bytes(encoded(1))
    assert takes(camera, armed, 1)


def test_folder_on_another_computer_is_refused(watch, monkeypatch):
    monkeypatch.setattr(folder_module, "_filesystem", lambda _: "cifs")
    with pytest.raises(CameraError, match="on another computer"):
        watch()
