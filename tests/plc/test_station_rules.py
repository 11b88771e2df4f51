"""Each of the station's safety rules: a story that ends well with the rule, and badly once it is taken out."""

import pytest

from station.plc import handshake
from station.plc.handshake import Handshake, Timing
from station.plc.registers import PlcBlock
from station.plc.results import MOST_OWED, Results
from station.simulator.conveyor import Conveyor
from tests.plc.world import Line, World


class Story(World):
    """A line on which nothing happens by chance. A slab is in view for 0.2 s, and at the gate after 3 s."""

    def __init__(self, software_trigger=True, has_clock=True):
        line = Line(Timing(0.5, software_trigger), has_clock, scan_s=0.01, poll_s=0.005, frame_s=0.02, slack=1)
        super().__init__(0, {}, line)
        self.belt = Conveyor(zone=0.2, gate=3, in_place=0.05)
        self.arming_s, self.frame_s, self.grading_s = 0.001, 0.02, 0.04

    def ready(self):
        self.wait(1.5)
        return self

    def slab(self, then_s=0.22):
        self.belt.put(1)
        self.wait(then_s)

    def come_round_to(self, key):
        """Stands for the 32,000 slabs after which the PLC gives this number again."""
        self.sorter._last_slab = key.slab - 1

    def _arming_takes(self):
        return self.arming_s

    def _frame_takes(self):
        return self.frame_s

    def _grading_takes(self):
        return self.grading_s


def camera_fires_when_the_next_slab_is_in_view():
    line = Story().ready()
    line.arming_s = 0.3
    line.slab(0.03)
    line.begin("PLC stopped", 0.6)  # Its registers go on showing the first slab.
    line.wait(0.2)
    line.slab()
    return line.finish()


def frame_arrives_in_the_next_slabs_time(has_clock=True):
    line = Story(has_clock=has_clock).ready()
    line.frame_s = 0.26
    line.slab()
    line.slab()
    return line.finish()


def frame_without_a_clock_arrives_in_the_next_slabs_time():
    return frame_arrives_in_the_next_slabs_time(has_clock=False)


def plc_fires_for_an_arm_that_the_station_could_not_take_back():
    line = Story(software_trigger=False, has_clock=False).ready()
    line.frame_s = 0.23
    line.slab(0.035)
    line.begin("belt stopped", 2)
    line.begin("station restart", 0.1)
    line.begin("lost writes", 2.05)
    line.wait(2.2)
    line.slab()
    return line.finish()


def trigger_is_lost_once():
    line = Story(software_trigger=False).ready()
    line.begin("lost frames", 0.2)
    for _ in range(4):
        line.slab()
    return line.finish()


def station_restarts_with_a_slab_under_the_camera():
    line = Story().ready()
    line.slab(0.1)
    line.begin("belt stopped", 1)
    line.begin("station restart", 0.2)
    return line.finish()


def read_address_is_wrong():
    line = Story()
    line.begin("invalid blocks", 2)
    return line.finish()


def plc_restarts_while_a_result_is_owed():
    line = Story().ready()
    line.slab(0.04)
    line.begin("PLC restart", 0.1)
    line.wait(0.5)
    for _ in range(3):
        line.slab()
    return line.finish()


def grade_is_stuck_until_its_number_comes_round(outage, slabs_meanwhile):
    line = Story().ready()
    line.grading_s = 0.1
    line.slab(0.1)
    key, lasts = line.sorter.block.key, 0.22 * slabs_meanwhile + 4
    line.begin("lost writes", lasts)
    line.wait(0.2)
    line.begin(outage, lasts - 0.2)
    for _ in range(slabs_meanwhile):
        line.slab()
    line.wait(3.3)
    line.come_round_to(key)
    line.slab()
    return line.finish()


def cable_is_out_until_a_number_comes_round():
    return grade_is_stuck_until_its_number_comes_round("lost reads", 0)


def plc_is_deaf_until_a_number_comes_round():
    return grade_is_stuck_until_its_number_comes_round("lost writes", MOST_OWED + 1)


def grading_hangs_on_one_slab():
    line = Story().ready()
    line.grading_s = 4
    line.slab()
    line.grading_s = 0.04
    for _ in range(3):
        line.slab()
    return line.finish()


def always(value):
    return lambda *_, **__: value


def only_forget_the_zone(self, now):
    self.zone = None


@pytest.mark.parametrize(
    ("story", "owner", "rule", "instead"),
    [
        (camera_fires_when_the_next_slab_is_in_view, Handshake, "_confirms", always(True)),
        (camera_fires_when_the_next_slab_is_in_view, Results, "_may_answer", always(True)),
        (frame_arrives_in_the_next_slabs_time, Handshake, "_exposed_after_arm", always(True)),
        (frame_without_a_clock_arrives_in_the_next_slabs_time, Handshake, "_keep_quiet", always(None)),
        (plc_fires_for_an_arm_that_the_station_could_not_take_back, Handshake, "_may_still_fire", always(False)),
        (cable_is_out_until_a_number_comes_round, Handshake, "_mind_silence", lambda self, now: None),
        (plc_is_deaf_until_a_number_comes_round, handshake, "MOST_OWED", 10**9),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rule_prevents_a_mixed_up_slab(monkeypatch, story, owner, rule, instead):
    assert not story().breaches
    monkeypatch.setattr(owner, rule, instead)
    assert story().breaches["mixed up"] == 1


@pytest.mark.parametrize(
    ("story", "owner", "rule", "instead"),
    [
        (trigger_is_lost_once, Handshake, "_leave_zone", only_forget_the_zone),
        (plc_restarts_while_a_result_is_owed, Handshake, "_restarted", always(False)),
        (grading_hangs_on_one_slab, Results, "_over_budget", always(False)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rule_keeps_one_slabs_trouble_from_the_three_behind_it(monkeypatch, story, owner, rule, instead):
    referee = story()
    assert (referee.counts["graded"], referee.breaches) == (3, {})
    monkeypatch.setattr(owner, rule, instead)
    assert story().counts["graded"] == 0


def test_starting_station_leaves_alone_the_key_that_its_earlier_run_armed(monkeypatch):
    assert not station_restarts_with_a_slab_under_the_camera().breaches
    monkeypatch.setattr(Handshake, "_start_from", lambda self, block: PlcBlock(epoch=block.epoch))
    assert station_restarts_with_a_slab_under_the_camera().breaches["armed twice"]


def test_station_does_not_write_into_memory_where_it_found_no_plc_block(monkeypatch):
    assert not read_address_is_wrong().breaches
    monkeypatch.setattr(Handshake, "_may_write", always(True))
    assert read_address_is_wrong().breaches["wrote before reading"]


@pytest.mark.parametrize(
    ("rule", "instead", "first_seed"),
    [("_confirms", always(True), 39), ("_exposed_after_arm", always(True), 3), ("_keep_quiet", always(None), 1)],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_random_faults_find_a_missing_rule_too(monkeypatch, rule, instead, first_seed):
    monkeypatch.setattr(Handshake, rule, instead)
    assert any(World(seed).run(750).breaches["mixed up"] for seed in range(first_seed, 200, 4))
