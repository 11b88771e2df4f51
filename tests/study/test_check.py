import json
import shutil
import unicodedata
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from station.learning.data import read_data
from tests.commands import station
from tests.slabs import small_slab, write_slabs

GRADES = ("Açık <b>", "Σκούρο")


def check(data, page):
    ran = station("data", "check", data, "--out", page, "--json")
    return ran.status, json.loads(ran.out)


def names(sets):
    return [sorted(Path(slab["path"]).name for slab in own) for own in sets]


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = write_slabs(tmp_path_factory.mktemp("faulty"), GRADES, each=10)
    light, dark = (folder / grade for grade in GRADES)
    shutil.copy(light / "0.png", light / "copy.png")
    cv2.imwrite(str(dark / "turned.jpg"), (0.9 * small_slab(0, 1)[::-1, ::-1]).astype(np.uint8))
    cv2.imwrite(str(light / "mislabelled.png"), small_slab(1, 99))
    (dark / "half.png").write_bytes((dark / "0.png").read_bytes()[:2000])
    return *check(folder, folder / "check.html"), (folder / "check.html").read_text(encoding="utf-8")


def test_unreadable_file_fails_the_check_and_the_rest_is_still_checked(faulty):
    status, found, _ = faulty
    assert (status, found["ok"], names([found["unreadable"]])) == (1, False, [["half.png"]])
    assert names(found["duplicates"]) == [["0.png", "copy.png"]]
    assert names(found["conflicts"]) == names(found["retakes"]) == [["1.png", "turned.jpg"]]
    assert sorted(names(found["look_alikes"])) == [["0.png", "copy.png"], ["1.png", "turned.jpg"]]


def test_label_check_doubts_the_mislabelled_slab(faulty):
    doubted = {Path(one["path"]).name: one["suggested"] for one in faulty[1]["suspects"]}
    assert doubted["mislabelled.png"] == GRADES[1]
    assert len(doubted) <= 3


def test_page_shows_the_suspect_pictures_and_keeps_names_as_text(faulty):
    page = faulty[2]
    assert "data:image/jpeg;base64," in page
    assert 'alt="Açık &lt;b&gt;/mislabelled.png"' in page
    assert "<b>" not in page


def test_rare_grade_is_named(tmp_path):
    write_slabs(tmp_path, each=10)
    for picture in sorted((tmp_path / "B").iterdir())[3:]:
        picture.unlink()
    status, found = check(tmp_path, tmp_path / "check.html")
    assert status == 1
    assert "B has 3" in found["faults"][0]
    assert "A has 10 pictures and B only 3" in found["imbalance"]


def test_page_never_replaces_the_list_of_slabs(tmp_path):
    ran = station("data", "check", write_slabs(tmp_path, each=1), "--out", tmp_path / "slabs.csv")
    assert (ran.status, "is not a page" in ran.err) == (2, True)


def test_real_folder_and_its_list_from_excel_just_work(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    ways = {
        "büyük harf.JPG": lambda picture, path: Image.fromarray(picture).save(path, quality=95),
        "πλάκα 2.bmp": lambda picture, path: Image.fromarray(picture).save(path),
        "deep.TIF": lambda picture, path: cv2.imwrite(str(path), picture.astype(np.uint16) * 257),
        "deep grey.png": lambda picture, path: cv2.imwrite(str(path), picture[..., 0].astype(np.uint16) * 257),
        "alpha.png": lambda picture, path: Image.fromarray(picture).convert("RGBA").save(path),
        "upright.jpeg": lambda picture, path: Image.fromarray(np.rot90(picture)).save(path, exif=turned),
    }
    rows = ["sep=;", "Path;Grade;Not"]
    for number, grade in enumerate(("1. Kalite", "Şans")):
        folder = tmp_path / unicodedata.normalize("NFD", grade)
        folder.mkdir()
        for seed, (name, save) in enumerate(ways.items()):
            save(small_slab(number, seed), folder / unicodedata.normalize("NFD", name))
            rows.append(f"{grade}\\{name.lower()};{grade};")
        for litter in ("Thumbs.db", "._alpha.png", "desktop.ini"):
            (folder / litter).write_bytes(b"\0\5\26\7")
    (tmp_path / "liste.csv").write_text("\r\n".join([*rows, ";;"]), encoding="utf-8-sig")
    status, found = check(tmp_path, tmp_path / "check.html")
    assert (status, found["grades"], found["duplicates"]) == (0, {"1. Kalite": 6, "Şans": 6}, [])
    by_list, by_folder = (read_data(source).slabs for source in (tmp_path / "liste.csv", tmp_path))
    assert {(slab.path, slab.grade) for slab in by_list} == {(slab.path, slab.grade) for slab in by_folder}
