"""Each of the PLC's safety rules: a story that ends well with the rule, and badly once it is taken out."""

import pytest

from station.plc import registers
from station.plc.registers import REFUSED, TAKEN, StationBlock, encode
from station.simulator.conveyor import Conveyor
from station.simulator.sorter import Sorter
from tests.plc.world import World


class Plc:
    """The PLC program and its belt. The station's block stays in its registers until another is written."""

    def __init__(self):
        self.sorter, self.belt, self.words = Sorter(), Conveyor(zone=1, gate=10), []
        self.scan()

    def scan(self):
        return self.sorter.scan(self.words, self.belt, 0)

    def slab(self, product=1):
        piece = self.belt.put(product)
        self.scan()
        self.belt.move(1)
        self.scan()
        return piece

    def hear(self, words):
        self.words = words
        return self.scan()

    def lane(self, piece):
        tracked = self.sorter.sort(piece)
        return tracked.lane if tracked else 0


def result(slab, lane, product=1):
    return encode(StationBlock(slab, 1, result_epoch=1, result_slab=slab, status=1, grade=lane, product=product))


def block_is_half_the_next_result_and_half_the_last():
    plc = Plc()
    _, second = plc.slab(), plc.slab()
    plc.hear(result(1, lane=7))
    plc.hear(result(2, lane=3)[:8] + result(1, lane=7)[8:])
    return plc.lane(second)


def result_from_before_a_restart_arrives_after_it():
    plc = Plc()
    plc.slab()
    plc.sorter = Sorter(epoch=2)
    plc.scan()
    newcomer = plc.slab()
    plc.hear(result(1, lane=7))
    return plc.lane(newcomer)


def dead_stations_last_result_stays_until_its_number_comes_round():
    plc = Plc()
    first = plc.slab()
    plc.hear(result(1, lane=7))
    plc.lane(first)
    plc.sorter._last_slab = 32767
    return plc.lane(plc.slab())


def station_misses_a_slab_and_answers_the_next():
    plc = Plc()
    missed, _ = plc.slab(), plc.slab()
    plc.hear(result(2, lane=7))
    return plc.lane(missed)


def result_comes_from_another_products_model():
    plc = Plc()
    piece = plc.slab(product=2)
    plc.hear(result(1, lane=7, product=1))
    return plc.lane(piece)


def any_epoch(self, station):
    return station.result_slab not in (0, self.block.ack_slab)


def even_if_acknowledged(self, station):
    return station.result_epoch == self.block.epoch


def oldest_waiting(self, station):
    return next(slab for slab in self.tracked.values() if slab.result is None)


def any_product(self, station):
    return next(slab for slab in self.tracked.values() if slab.key.slab == station.result_slab)


@pytest.mark.parametrize(
    ("story", "owner", "rule", "instead"),
    [
        (block_is_half_the_next_result_and_half_the_last, registers, "check_word", lambda words: 0),
        (result_from_before_a_restart_arrives_after_it, Sorter, "_is_news", any_epoch),
        (dead_stations_last_result_stays_until_its_number_comes_round, Sorter, "_is_news", even_if_acknowledged),
        (station_misses_a_slab_and_answers_the_next, Sorter, "_owner", oldest_waiting),
        (result_comes_from_another_products_model, Sorter, "_owner", any_product),
    ],
    ids=lambda value: value.__name__ if callable(value) else "",
)
def test_rule_keeps_a_slab_out_of_a_lane_that_is_not_its_own(monkeypatch, story, owner, rule, instead):
    assert story() == 0
    monkeypatch.setattr(owner, rule, instead)
    assert story() == 7


def test_no_slab_is_named_while_another_is_in_view(monkeypatch):
    def crowded_line():
        return World(3, {"slabs close together": 0.2}).run(200)

    assert not crowded_line().breaches
    monkeypatch.setattr(Sorter, "_may_name", lambda self, zone: bool(zone))
    assert crowded_line().breaches["mixed up"]


def test_restarted_plc_does_not_give_a_second_name_to_the_slab_in_the_zone(monkeypatch):
    def restart_under_the_camera():
        line = World(3, {})
        line.wait(1)
        line.belt.put(1)
        line.begin("belt stopped", 1)
        line.wait(0.5)
        line.begin("PLC restart", 0.1)
        return line.finish()

    assert not restart_under_the_camera().breaches
    monkeypatch.setattr(Sorter, "_may_name", lambda self, zone: len(zone) == 1)
    assert restart_under_the_camera().breaches["armed twice"]


@pytest.mark.parametrize(
    "instead",
    [
        pytest.param(lambda self, shown: not shown.fired, id="without waiting for the arm"),
        pytest.param(lambda self, shown: shown.key.slab == self.station.armed_slab, id="in every scan"),
    ],
)
def test_trigger_fires_once_and_only_when_armed(monkeypatch, instead):
    def arms_come_late():
        line = World(0, {})
        line.belt.in_place = 0
        return line.run(50).counts["graded"]

    assert arms_come_late() == 50
    monkeypatch.setattr(Sorter, "_may_fire", instead)
    assert arms_come_late() < 25


def test_slab_keeps_the_first_result_taken_for_it():
    plc = Plc()
    first, _ = plc.slab(), plc.slab()
    for slab, lane in ((1, 7), (2, 5), (1, 3)):
        assert plc.hear(result(slab, lane)).ack_verdict == TAKEN
    assert plc.lane(first) == 7


def test_result_after_the_gate_is_refused_and_its_slab_counts_as_unanswered():
    plc = Plc()
    assert plc.lane(plc.slab()) == 0
    block = plc.hear(result(1, lane=7))
    assert (block.ack_slab, block.ack_verdict, block.unanswered) == (1, REFUSED, 1)
