import pytest

from station.errors import InputError
from station.grading.bundle import load_bundle
from station.learning.destination import folder_name, new_bundle
from tests.bundles import write_bundle


def test_older_bundle_stays_until_the_new_one_is_whole(tmp_path):
    out = write_bundle(tmp_path / "model")
    with new_bundle(out) as folder:
        write_bundle(folder, [(1, 0)], grades=("X", "Y"))
        assert load_bundle(out).grades == ("A", "B", "C")
    assert load_bundle(out).grades == ("X", "Y")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["member-1.onnx", "model", "model.toml"]


def test_interrupted_training_leaves_the_older_bundle_and_no_litter(tmp_path):
    out = write_bundle(tmp_path / "model")
    before = load_bundle(out).hash
    with pytest.raises(KeyboardInterrupt), new_bundle(out) as folder:
        (folder / "half.onnx").touch()
        raise KeyboardInterrupt
    assert (load_bundle(out).hash, list(tmp_path.iterdir())) == (before, [out])


@pytest.mark.parametrize("in_bundle", [False, True])
def test_files_that_a_person_put_there_are_never_replaced(tmp_path, in_bundle):
    if in_bundle:
        write_bundle(tmp_path)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="another --out"), new_bundle(tmp_path):
        pytest.fail("training began")
    assert (tmp_path / "notes.txt").exists()


def test_any_grade_gets_its_own_safe_folder():
    names = [folder_name(grade) for grade in ("Şans 1", "A/B", "A:B", "..", "NUL", "x" * 300)]
    assert names[0] == "Şans 1"
    assert len(set(names)) == 6
    assert all(len(name) < 60 and not set(name) & set("/:.") and name != "NUL" for name in names)
