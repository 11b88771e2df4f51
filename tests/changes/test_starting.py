"""Which model a product starts with."""

import shutil

import pytest

from station.control import models
from station.control.choices import CHOICES, Choice, Trouble, choosing, read_choices
from station.errors import InputError
from station.grading.grader import Grader
from station.grading.store import Store
from station.line.fingerprint import look_at
from station.line.starting import put_on_record, start_product
from tests.bundles import write_bundle
from tests.changes.variants import DEMO, configure, hash_of, shuffle, successor


def start(config):
    """The hash that it starts with, and whether that needs an alarm."""
    choice = read_choices(Store(config.line.state_dir)).get(1, Choice())
    grader, how = start_product(config, 1, choice, Grader)
    if how:
        put_on_record(config, 1, how)
    return grader and grader.bundle.hash, bool(how and how.lost)


@pytest.fixture
def config(tmp_path):
    """Of a station that has run before."""
    start(config := configure(tmp_path))
    return config


def stored(config):
    return Store(config.line.state_dir).folder(hash_of(DEMO))


def test_files_that_changed_while_it_was_stopped_do_not_run_unchecked(tmp_path, config):
    shuffle(tmp_path / "configured")
    assert start(config) == (hash_of(DEMO), False)
    shutil.rmtree(tmp_path / "configured")
    assert start(config) == (hash_of(DEMO), False)


def test_damaged_copy_is_mended_from_the_configured_files(config):
    (stored(config) / "fine.onnx").write_bytes(b"rot")
    assert start(config) == (hash_of(DEMO), False)
    assert hash_of(stored(config)) == hash_of(DEMO)


def test_lost_model_gives_way_to_the_one_before_it_with_an_alarm(config):
    with choosing(Store(config.line.state_dir), 1) as (choice, _):
        choice.advance("0" * 64, config.products[1])
    assert start(config) == (hash_of(DEMO), True)


def test_refused_files_do_not_run_even_when_the_good_model_is_lost(tmp_path, config):
    shutil.rmtree(stored(config))
    with choosing(Store(config.line.state_dir), 1) as (choice, _):
        choice.examined = look_at(shuffle(tmp_path / "configured")).fingerprint
        choice.trouble = Trouble(waiting=False, reason="clearly worse")
    with pytest.raises(InputError, match="clearly worse"):
        start(config)


def test_new_lanes_start_with_the_model_that_is_configured_for_them(tmp_path, config):
    other = write_bundle(tmp_path / "other", [(0.5, 0.5)], grades=("X", "Y"))
    changed = configure(tmp_path, products={"1": {"model": "other", "lanes": {"X": 1, "Y": 2}}})
    assert start(changed) == (hash_of(other), False)


def test_taking_the_model_out_of_the_configuration_begins_collecting(tmp_path, config):
    assert start(configure(tmp_path, None)) == (None, False)


def test_first_start_refuses_part_of_a_training_run(tmp_path):
    config = configure(tmp_path)
    shutil.copy(successor(tmp_path / "new") / "coarse.onnx", tmp_path / "configured")
    with pytest.raises(InputError, match="only part of a training run"):
        start(config)


def test_first_start_refuses_shuffled_classes_until_someone_answers_for_them(tmp_path):
    config = configure(tmp_path)
    shuffled = shuffle(tmp_path / "configured")
    with pytest.raises(InputError, match=r"levelled.onnx is clearly worse.*station model install --yes"):
        start(config)
    assert models.install(config, 1, None, "me", yes=True).outcome == "live"
    (Store(config.line.state_dir).root / CHOICES).unlink()
    assert start(config) == (hash_of(shuffled), False)


def test_last_good_model_runs_with_an_alarm_when_the_choices_are_gone_and_the_files_are_bad(tmp_path, config):
    shuffle(tmp_path / "configured")
    (Store(config.line.state_dir).root / CHOICES).unlink()
    assert start(config) == (hash_of(DEMO), False)
    assert "wrong order" in models.standing(config).trouble.reason


def test_model_that_was_refused_for_its_quality_does_not_start_though_it_has_no_pictures(tmp_path, config):
    shutil.rmtree(shuffle(tmp_path / "configured") / "reference")
    assert models.install(config, 1, None, "me").outcome == "refused"
    (Store(config.line.state_dir).root / CHOICES).unlink()
    assert start(config) == (hash_of(DEMO), False)
