import base64
import shutil
import socket
from pathlib import Path

import pytest

from station.control.channel import SOCKET, NotRunningError, ask
from station.control.steering import FILE, read_steering
from station.errors import InputError
from station.records.decisions import read_rows
from station.records.pictures import find_picture
from station.status import Status
from tests.lines import PATIENCE_S, answered, ready_line


@pytest.fixture(scope="module")
def plant():
    with ready_line() as plant:
        yield plant


def test_hold_and_lot_outlast_a_kill_until_they_are_released(plant):
    ask(plant.state_dir, "hold", on=True, by="shift-1")
    ask(plant.state_dir, "set_lot", lot=" Blok 7/Ş ", by="shift-1")
    plant.station.process.kill()
    assert plant.wait(lambda: len(plant.heard("model warm")) == 2, PATIENCE_S)
    plant.wait_until_ready()
    (held,) = answered(plant)
    assert (held.passage.tracked.result.status, held.passage.lane, held.record["lot"]) == (Status.HELD, 0, "Blok 7/Ş")
    ask(plant.state_dir, "hold", on=False, by="shift-1")
    assert answered(plant)[0].passage.lane


def test_min_confidence_can_be_raised_and_put_back(plant):
    ask(plant.state_dir, "set_min_confidence", product=1, value=1, by="quality")
    assert answered(plant)[0].record["status"] == Status.UNSURE
    ask(plant.state_dir, "set_min_confidence", product=1, value=None, by="quality")
    assert ask(plant.state_dir, "status")["products"]["1"]["min_confidence"] == 0.5


def test_latest_slab_and_its_picture_come_from_memory(plant):
    (outcome,) = answered(plant)
    row = ask(plant.state_dir, "latest")[-1]
    assert row["checksum"] == outcome.passage.picture.checksum
    assert base64.b64decode(ask(plant.state_dir, "picture", epoch=row["epoch"], slab=row["slab"]))[:2] == b"\xff\xd8"


@pytest.mark.parametrize(
    ("command", "arguments", "says"),
    [
        ("set_min_confidence", {"product": 9, "value": 0.5, "by": "x"}, "Product 9"),
        ("set_min_confidence", {"product": 1, "value": 2, "by": "x"}, "less than or equal to 1"),
        ("set_lot", {"lot": "x" * 101, "by": "x"}, "at most 100"),
        ("dance", {}, "does not know"),
    ],
)
def test_wrong_request_is_refused_in_words(plant, command, arguments, says):
    with pytest.raises(InputError, match=says):
        ask(plant.state_dir, command, **arguments)


def test_silent_caller_is_dropped_and_holds_up_nobody(plant):
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(str(plant.state_dir / SOCKET))
        silent.settimeout(PATIENCE_S)
        assert ask(plant.state_dir, "status")["camera"]
        assert silent.recv(1) == b""


def test_asking_a_stopped_station_says_so(tmp_path):
    with pytest.raises(NotRunningError, match="No station is running"):
        ask(tmp_path, "status")


def test_product_without_a_model_is_collected_with_its_picture():
    settings = {"products": {"1": {"lanes": {"A": 1, "B": 2}}}, "records": {"pictures": "none"}}
    with ready_line(settings=settings) as plant:
        (outcome,) = answered(plant)
        plant.finish()
        assert (outcome.passage.tracked.result.status, outcome.passage.lane) == (Status.COLLECTING, 0)
        assert find_picture(plant.state_dir, list(read_rows(plant.state_dir))[-1].picture)


def test_format_1_opens(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "formats/steering-1.json", tmp_path / FILE)
    steering = read_steering(tmp_path)
    assert (steering.held_by, steering.lot, steering.min_confidence) == (None, "Blok 7", {1: 0.65})


def test_damaged_steering_holds_the_line(tmp_path):
    (tmp_path / FILE).write_text('{"held_')
    assert FILE in read_steering(tmp_path).held_by
