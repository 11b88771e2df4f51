"""The checks themselves, in this process."""

import os
import shutil
import stat
import zipfile
from itertools import count

import cv2
import numpy as np
import pytest

from station.config import LineSettings, Product
from station.control.verdict import Job
from station.learning.vetting.checks import vet
from station.records.pictures import FOLDER
from station.records.reviews import add_reviews
from station.records.row import Row
from station.simulator.slabs import draw_slab
from tests.bundles import fixed_member, write_bundle
from tests.changes.variants import (
    DEMO,
    LANES,
    MEMBERS,
    change_head,
    change_learned,
    change_manifest,
    demo_copy,
    hash_of,
    shuffle,
    successor,
)


@pytest.fixture
def check(tmp_path):
    numbers = count()

    def run(source, running=DEMO, budget_ms=5000, **job):
        (place := tmp_path / f"check-{next(numbers)}").mkdir()
        line = LineSettings(budget_ms=budget_ms, state_dir=tmp_path / "state", device="cpu")
        usual = {"most_bytes": 10**9, "number": 1, "product": Product(lanes=LANES), "line": line, "framing": {}}
        return vet(Job(source=source, copy_to=place / "bundle", running=running, **usual | job))

    return run


def failed(verdict):
    return [fault.check for fault in verdict.faults]


def zipped(folder, *extras, prefix=""):
    with zipfile.ZipFile(path := folder.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.rglob("*"):
            archive.write(file, prefix + str(file.relative_to(folder)))
        for name, data in extras:
            archive.writestr(name, data)
    return path


def review(state_dir, grades, name="slab"):
    """Reviewers give drawn slabs of each first grade the second."""
    for number, (drawn, given) in enumerate(grades):
        path = state_dir / FOLDER / "routine" / f"{name}-{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), draw_slab(drawn, 500_000 + number))
        add_reviews(state_dir, [Row(number, 1, number, 1, 1, "graded", picture=path.name)], given, "test")


def test_good_successor_passes_every_check_and_strays_stay_behind(tmp_path, check):
    (successor(tmp_path / "new") / "notes.txt").write_text("not part of it")
    verdict = check(tmp_path / "new")
    assert [finding.check for finding in verdict.findings if finding.ok] == [
        "files", "grades", "run", "outputs", "budget", "quality",
    ]  # fmt: skip
    copy = tmp_path / "check-0/bundle"
    assert verdict.model == hash_of(copy) == hash_of(tmp_path / "new")
    assert len(list(copy.glob("reference/*/*.jpg"))) == 60
    assert not (copy / "notes.txt").exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ((DEMO / "fine.onnx").read_bytes()[:9000], "truncated"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
        (b"\x89HDF\r\n\x1a\n" + b"x" * 99, ".h5"),
        (b"\x80\x02" + b"x" * 99, ".pt"),
        (fixed_member((0.5, 0.5, 0, 0)), "fine.onnx"),
    ],
    ids=["truncated", "empty", "lfs", "keras", "torch", "other shape"],
)
def test_bad_member_is_refused_by_the_name_that_the_engineer_knows(tmp_path, check, content, words):
    (demo_copy(tmp_path / "new") / "fine.onnx").write_bytes(content)
    verdict = check(tmp_path / "new", part_of_run=True)
    assert words in verdict.reason
    assert str(tmp_path / "new") in verdict.reason
    assert not verdict.overridable


@pytest.mark.parametrize(("scores", "words"), [((2, -1, 3), "not probabilities"), ((0.5, 0.5), "2 outputs")])
def test_outputs_must_be_a_probability_for_each_grade(tmp_path, check, scores, words):
    verdict = check(write_bundle(tmp_path / "new", [scores]))
    assert words in verdict.reason
    assert not verdict.overridable


def test_other_grade_names_are_refused(tmp_path, check):
    assert failed(check(write_bundle(tmp_path / "new", grades=("A", "B", "Ç")))) == ["grades"]


def test_model_too_slow_for_the_budget_is_refused_for_good(tmp_path, check):
    verdict = check(write_bundle(tmp_path / "new", [fixed_member((1, 0, 0), work=10)]), budget_ms=1)
    assert failed(verdict) == ["budget"]
    assert not verdict.overridable


def test_member_with_shuffled_classes_is_named_though_the_others_outvote_it(tmp_path, check):
    verdict = check(shuffle(demo_copy(tmp_path / "new")))
    assert [each.member for each in verdict.comparisons if each.worse] == ["levelled"]
    assert "wrong order" in verdict.reason
    assert verdict.overridable


def test_member_with_random_weights_is_refused(tmp_path, check):
    rng = np.random.default_rng(1)
    change_head(demo_copy(tmp_path / "new") / "coarse.onnx", lambda values: rng.normal(size=values.shape))
    assert "coarse.onnx is clearly worse" in check(tmp_path / "new").reason


def test_first_model_is_held_against_its_own_reference_pictures(tmp_path, check):
    assert check(DEMO, running=None).ok
    assert failed(check(shuffle(demo_copy(tmp_path / "new")), running=None)) == ["quality"]


def test_model_that_would_send_everything_to_the_manual_lane_is_refused(tmp_path, check):
    change_manifest(demo_copy(tmp_path / "new"), limits={"brightness": {"high": 20}})
    assert "60 of 60 reference pictures to the manual lane" in check(tmp_path / "new").reason


def test_running_model_counts_by_what_it_made_of_its_pictures_before_it_learned_them(tmp_path, check):
    def third_wrong(shares):
        return np.where(np.arange(60)[:, None] % 3, shares, np.roll(shares, 1, axis=1))

    running = demo_copy(tmp_path / "running")
    change_learned(running, **{f"members/{file[:-5]}/reference_probabilities": third_wrong for file in MEMBERS})
    assert check(DEMO, running=running).comparisons[-1].right_before <= 40


def test_reviewed_slabs_take_the_place_of_reference_pictures(tmp_path, check):
    # The plant now calls A what it called B.
    review(tmp_path / "state", [("A", "B"), ("B", "A"), ("C", "C")] * 8)
    renamed = shuffle(demo_copy(tmp_path / "new"), MEMBERS)
    verdict = check(renamed)
    assert verdict.ok
    assert {each.pictures for each in verdict.comparisons} == {"reviewed"}
    assert "of 24 reviewed slabs" in check(DEMO, running=renamed).reason


def test_a_few_reviewed_slabs_of_one_grade_do_not_let_a_shuffled_member_through(tmp_path, check):
    review(tmp_path / "state", [("C", "C")] * 10)
    assert failed(check(shuffle(demo_copy(tmp_path / "new")))) == ["quality"]


def test_reviewed_slabs_that_the_running_model_learned_are_not_used(tmp_path, check):
    review(tmp_path / "state", [("A", "A")] * 3, name="learned")
    running = demo_copy(tmp_path / "running")
    change_learned(running, names=lambda _: [f"learned-{number}.jpg" for number in range(3)])
    assert {each.pictures for each in check(DEMO, running=running).comparisons} == {"reference"}


@pytest.mark.parametrize("file", ["coarse.onnx", "model.toml", "learned.npz"])
def test_any_one_file_of_a_new_run_waits_for_the_rest(tmp_path, check, file):
    shutil.copy(successor(tmp_path / "new") / file, demo_copy(tmp_path / "mixed"))
    verdict = check(tmp_path / "mixed")
    assert verdict.waiting
    assert f"{file} from run run-new" in verdict.reason


def test_new_run_in_an_emptied_folder_waits_for_its_missing_files(tmp_path, check):
    (successor(tmp_path / "new") / "fine.onnx").unlink()
    assert check(tmp_path / "new").waiting
    assert not check(tmp_path / "new", part_of_run=True).overridable


@pytest.mark.parametrize("prefix", ["", "modeller/yeni taş/"])
def test_zip_may_hold_the_files_or_their_folder(tmp_path, check, prefix):
    verdict = check(zipped(successor(tmp_path / "new"), ("__MACOSX/._model.toml", "x"), prefix=prefix))
    assert verdict.ok
    assert verdict.model == hash_of(tmp_path / "new")


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


@pytest.mark.parametrize(
    ("extras", "words"),
    [
        ([("../../escaped", "x")], "leads outside"),
        ([("..\\..\\escaped", "x")], "leads outside"),
        ([("C:/escaped", "x")], "leads outside"),
        ([(link("way"), "../.."), ("way/escaped", "x")], "is a link"),
        ([("deep/" * 20 + "file", "x")], "folders deep"),
        ([("./model.toml", "x")], "twice"),
        ([("old/model.toml", "x")], "2 bundles"),
        ([(str(number), "") for number in range(5001)], "over 5000 files"),
        ([("zeros", bytes(60_000_000))], "would swell"),
    ],
    ids=["dots", "backslashes", "drive", "link", "deep", "twice", "two bundles", "many", "bomb"],
)
def test_bad_zip_is_refused_before_anything_is_unpacked(tmp_path, check, extras, words):
    assert words in check(zipped(write_bundle(tmp_path / "new"), *extras)).reason
    assert not list((tmp_path / "check-0").iterdir())
    assert not list(tmp_path.rglob("escaped"))


def test_truncated_zip_and_lone_member_say_what_to_do(tmp_path, check):
    path = zipped(write_bundle(tmp_path / "new"))
    os.truncate(path, path.stat().st_size // 2)
    assert "truncated" in check(path).reason
    assert "station model import" in check(DEMO / "fine.onnx").reason


def test_bundle_larger_than_the_store_allows_is_refused(check):
    assert "store_gb" in check(DEMO, most_bytes=100_000).reason


def test_link_among_the_reference_pictures_is_not_followed_out_of_the_bundle(tmp_path, check):
    (tmp_path / "private.jpg").write_text("private")
    (demo_copy(tmp_path / "new") / "reference/A/link.jpg").symlink_to(tmp_path / "private.jpg")
    assert check(tmp_path / "new").ok
    assert not (tmp_path / "check-0/bundle/reference/A/link.jpg").exists()


def test_part_of_a_run_shows_its_quality_before_anyone_overrides_it(tmp_path, check):
    shutil.copy(successor(tmp_path / "new") / "levelled.onnx", mixed := demo_copy(tmp_path / "mixed"))
    assert failed(check(mixed)) == ["run"]
    verdict = check(shuffle(mixed))
    assert (failed(verdict), verdict.waiting) == (["run", "quality"], True)
    assert "--yes would override that as well" in verdict.faults[0].words


def test_reviewed_slabs_that_the_new_model_learned_do_not_replace_the_reference_pictures(tmp_path, check):
    review(tmp_path / "state", [("A", "B"), ("B", "A"), ("C", "C")] * 8)
    mistaught = shuffle(demo_copy(tmp_path / "new"), MEMBERS)
    change_learned(mistaught, names=lambda _: [f"slab-{number}.jpg" for number in range(24)])
    verdict = check(mistaught)
    assert failed(verdict) == ["quality"]
    assert "of 60 reference pictures" in verdict.reason


@pytest.mark.parametrize(("encoding", "readable"), [("utf-8", True), ("cp857", True), ("cp1254", False)])
def test_zip_that_does_not_name_its_encoding_keeps_its_reference_pictures_or_is_refused(
    tmp_path, check, encoding, readable
):
    name = "Açık".encode(encoding)
    stand_in = "Q" * len(name)
    bundle = write_bundle(tmp_path / "new", grades=("Açık", "B", "C"))
    path = zipped(bundle, (f"reference/{stand_in}/1.jpg", next(DEMO.glob("reference/A/*.jpg")).read_bytes()))
    path.write_bytes(path.read_bytes().replace(f"/{stand_in}/".encode(), b"/" + name + b"/"))
    verdict = check(path, running=None, product=Product(lanes={"Açık": 1, "B": 2, "C": 3}))
    assert (tmp_path / "check-0/bundle/reference/Açık/1.jpg").exists() == verdict.ok == readable
    assert readable or "lacks the reference pictures of Açık" in verdict.reason
