"""`station model optimise`. Which of two tiny networks is quicker is noise, so the tests say what counts as quick."""

import json

import pytest

from station.grading.bundle import load_bundle
from station.learning import faithfulness, optimising
from station.learning.retraining.earlier import take_apart
from station.simulator.slabs import draw_data
from tests.bundles import write_bundle
from tests.changes.variants import DEMO, configure
from tests.commands import station
from tests.importing.foreign import Variant, export


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    draw_data(folder := tmp_path_factory.mktemp("drawn"), 12, 7000)
    return folder


@pytest.fixture
def optimise(tmp_path, monkeypatch):
    def run(bundle, images, speed_up=0, out=tmp_path / "quick"):
        monkeypatch.setattr(optimising, "MIN_SPEED_UP", speed_up)
        return station("model", "optimise", bundle, "--images", images, "--out", out, "--json")

    return run


def test_optimised_model_is_whole_installs_and_can_be_retrained(optimise, drawn, tmp_path):
    reply = optimise(DEMO, drawn).json
    assert reply["agreement"]["pictures"] == 36 - optimising.CALIBRATED_ON
    bundle = load_bundle(tmp_path / "quick")
    assert (bundle.hash, bundle.manifest.optimised_from) == (reply["model"], load_bundle(DEMO).hash)
    assert len(take_apart(bundle).trunks) == 3
    configure(tmp_path)
    assert station("model", "install", bundle.folder, "--config", tmp_path / "station.toml", "--json").json["ok"]


@pytest.mark.parametrize("variant", [Variant(order="B,A,C"), Variant(framework="keras", layout="NHWC")])
def test_imported_model_takes_bytes_afterwards_and_grades_alike(optimise, run_import, pictures, tmp_path, variant):
    assert run_import(export(variant, tmp_path / "net.onnx")).status == 0
    assert optimise(tmp_path / "bundle", pictures).json["agreement"]["changed"] == 0
    assert load_bundle(tmp_path / "quick").manifest.members[0].scaling == "0..255"
    again = optimise(tmp_path / "quick", pictures, out=tmp_path / "twice")
    assert (again.status, json.loads(again.out)["members"][0]["why"]) == (1, "it is in INT8 already")


def test_nothing_is_written_where_int8_is_not_quicker(optimise, drawn, tmp_path):
    reply = optimise(DEMO, drawn, speed_up=1000)
    assert (reply.status, list(tmp_path.iterdir())) == (1, [])
    assert "not clearly quicker" in reply.out


def test_member_that_int8_spoils_stays_as_it_was(optimise, drawn, tmp_path, monkeypatch):
    real, calls = optimising.in_integers, []

    def second_badly_calibrated(model, batches):
        calls.append(model)
        return real(model, (batch * 0 + 128 if len(calls) == 2 else batch for batch in batches))

    monkeypatch.setattr(optimising, "in_integers", second_badly_calibrated)
    members = optimise(DEMO, drawn).json["members"]
    assert not members[1]["int8"]
    assert any(member["int8"] for member in members)
    assert b"QuantizeLinear" not in (tmp_path / "quick" / f"{members[1]['member']}.onnx").read_bytes()


@pytest.mark.parametrize(("lost", "gained", "holds"), [(2, 0, True), (3, 0, False), (5, 3, True)])
def test_at_most_one_point_may_be_lost(lost, gained, holds):
    assert (faithfulness.Agreement(200, 0.7, 0.7, lost, gained, 8, 0.01, 0, 0).fault is None) == holds


def test_wrong_input_is_refused_before_any_work(optimise, drawn, tmp_path):
    assert "Give at least 36" in optimise(DEMO, _few(tmp_path)).err
    other = write_bundle(tmp_path / "other", grades=("X", "Y", "Z"))
    assert "does not know" in optimise(other, drawn).err
    assert "would be replaced" in optimise(other, drawn, out=other).err
    assert "inside the model" in optimise(other, drawn, out=other / "quick").err


def _few(folder):
    draw_data(folder / "few", 1, 0)
    return folder / "few"
