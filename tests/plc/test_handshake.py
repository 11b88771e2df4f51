"""The steps of the handshake, one example at a time."""

import pytest

from station.plc.handshake import BEAT_S, Handshake, Timing
from station.plc.registers import LARGEST, REFUSED, TAKEN, PlcBlock, State, step
from station.plc.results import MOST_OWED, RECORD_WAIT_S
from station.plc.slab import Answer, Do
from station.status import Status

GRADE = Answer(Status.GRADED, "", lane=3, confidence=0.91)


class Desk:
    """A ready station, with every word of the PLC's block set by hand."""

    def __init__(self, software_trigger=True, has_clock=True):
        self.handshake = Handshake(Timing(0.25, software_trigger))
        self.handshake.models_warm = True
        self.handshake.camera_opened(has_clock, 0)
        self.now, self.plc, self.block = 0.0, PlcBlock(epoch=1, product=2), None
        self._clock = 1000 if has_clock else None
        self.wait(1.1)
        self.ordered()

    def poll(self, echo=True, **words):
        """5 ms later, one read and one write. Returns the block that then lies in the PLC."""
        self.now += 0.005
        if echo and self.block:
            words["beat_echo"] = self.block.beat
        self.plc = self.plc._replace(**{"beat": step(self.plc.beat), **words})
        self.handshake.read(self.plc, self.now)
        self.block = self.handshake.write(self.now, 0) or self.block
        return self.block

    def wait(self, seconds, **words):
        return [self.poll(**words) for _ in range(round(seconds / 0.005))][-1]

    def ordered(self, do=None):
        orders = [order.slab for order in self.handshake.orders if order.do is do]
        self.handshake.orders.clear()
        return orders

    def arm(self, number):
        self.poll(slab=number)
        slab = self.handshake.zone
        assert self.handshake.armed(slab, self._clock, self.now)
        return slab

    def frame(self, exposed=1001):
        return self.handshake.frame(self._clock and exposed, self.now)

    def confirmed(self, number):
        slab = self.arm(number)
        self.frame()
        self.wait(0.01)
        return slab

    def grade(self, slab):
        self.handshake.graded(slab, GRADE, self.now)
        return self.wait(0.02)


def test_station_is_ready_only_with_warm_models_a_camera_and_a_moving_plc_beat():
    handshake = Handshake(Timing(0.25, True))
    handshake.read(PlcBlock(beat=1, epoch=1), 0)
    handshake.camera_opened(True, 0)
    handshake.models_warm = True
    assert handshake.state(0) is State.STARTING
    handshake.read(PlcBlock(beat=2, epoch=1), 0.01)
    assert handshake.state(0.01) is State.READY
    handshake.models_warm = False
    assert handshake.state(0.01) is State.STARTING
    handshake.camera_lost()
    assert handshake.state(0.01) is State.FAULT
    handshake.stopping = True
    assert handshake.state(0.01) is State.STOPPING


def test_camera_with_a_clock_needs_no_quiet_time_even_if_it_opens_last():
    handshake = Handshake(Timing(0.25, True))
    handshake.models_warm = True
    for beat in (1, 2):
        handshake.read(PlcBlock(beat=beat, epoch=1), 0)
    handshake.camera_opened(True, 0.1)
    assert handshake.state(0.1) is State.READY


def test_starting_station_reads_first_and_continues_the_echoed_beat():
    handshake = Handshake(Timing(0.25, True))
    assert handshake.write(0, 0) is None
    handshake.read(PlcBlock(beat=9, beat_echo=LARGEST - 1, epoch=1), 0)
    assert [handshake.write(now, 0).beat for now in (0, 0.1)] == [LARGEST, 1]
    assert handshake.write(1.5, 0) is None


def test_block_is_written_only_on_a_change_or_when_the_beat_is_due():
    desk = Desk()
    assert desk.handshake.write(desk.now, 205).alarm == 205
    assert desk.handshake.write(desk.now + BEAT_S / 2, 205) is None
    assert desk.handshake.write(desk.now + 0.1, 205)


def test_key_is_armed_once_and_shown_as_armed_while_the_plc_shows_it():
    desk = Desk()
    assert desk.wait(0.02, slab=42).armed_slab == 0
    [slab] = desk.ordered(Do.ARM)
    assert desk.handshake.armed(slab, 1000, desk.now)
    assert not desk.handshake.armed(slab, 1000, desk.now)
    assert (desk.poll().armed_epoch, desk.poll().armed_slab) == (1, 42)
    assert (desk.poll(slab=0).armed_epoch, desk.block.armed_slab) == (0, 0)
    assert not desk.ordered(Do.ARM)


def test_slab_that_passes_while_the_station_is_not_ready_is_logged_but_gets_no_result():
    desk = Desk()
    desk.handshake.camera_lost()
    desk.poll(slab=42)
    assert desk.wait(0.05, slab=0).result_slab == 0
    [slab] = desk.ordered(Do.FINISH)
    assert (slab.key, slab.answer.status) == ((1, 42), Status.NO_PICTURE)


def test_slabs_frame_is_the_first_one_exposed_after_the_arm():
    desk = Desk()
    slab = desk.arm(42)
    assert [desk.frame(exposed) for exposed in (999, 1000, 1001, 1002)] == [None, None, slab, None]


def test_grade_waits_until_the_plc_echoes_a_beat_written_since_the_frame():
    desk = Desk()
    slab = desk.arm(42)
    before_frame = desk.poll().beat
    desk.frame()
    desk.handshake.graded(slab, GRADE, desk.now)
    assert desk.wait(0.06, echo=False, beat_echo=before_frame).result_slab == 0
    assert desk.wait(0.02).result_slab == 42


def test_stuck_echo_confirms_nothing_when_the_beat_comes_round_to_it():
    desk = Desk()
    slab = desk.arm(42)
    desk.frame()
    for _ in range(LARGEST + 1):
        desk.now += BEAT_S
        desk.poll(echo=False)
    assert slab.confirmed_at is None


@pytest.mark.parametrize("frame_arrived", [False, True])
def test_slab_that_leaves_before_its_frame_is_confirmed_gets_status_6(frame_arrived):
    desk = Desk()
    slab = desk.arm(42)
    if frame_arrived:
        desk.frame()
        desk.handshake.graded(slab, GRADE, desk.now)
    block = desk.wait(0.02, slab=43)
    assert (block.result_slab, block.status, block.grade) == (42, Status.NO_PICTURE, 0)


def test_result_is_repeated_unchanged_until_it_is_acknowledged():
    desk = Desk()
    slab = desk.confirmed(42)
    sent = desk.grade(slab)[5:]
    assert sent == (1, 42, Status.GRADED, 3, 9100, pytest.approx(22, abs=3), 2)
    assert desk.wait(0.5, slab=0)[5:] == sent
    assert desk.poll(ack_slab=42, ack_verdict=REFUSED)[5:] == (0,) * 7
    assert (desk.ordered(Do.FINISH), slab.verdict) == ([slab], REFUSED)


def test_results_are_sent_in_the_order_of_arming():
    desk = Desk()
    first, second = desk.confirmed(LARGEST), desk.confirmed(1)
    assert desk.grade(second).result_slab == 0
    assert desk.grade(first).result_slab == LARGEST
    assert desk.wait(0.02, ack_slab=LARGEST, ack_verdict=TAKEN).result_slab == 1


@pytest.mark.parametrize("committed", [False, True])
def test_result_waits_for_its_row_but_not_for_a_stalled_disk(committed):
    desk = Desk()
    slab = desk.confirmed(42)
    desk.handshake.graded(slab, GRADE, desk.now)
    assert desk.ordered(Do.RECORD) == [slab]
    if committed:
        desk.handshake.recorded(slab, GRADE)
    assert bool(desk.poll().result_slab) is committed
    assert desk.wait(RECORD_WAIT_S).result_slab == 42


def test_budget_that_runs_out_cancels_grading_and_gives_status_7_for_good():
    desk = Desk()
    slab = desk.confirmed(42)
    block = desk.wait(0.27)
    assert (block.status, block.grade) == (Status.OVER_BUDGET, 0)
    assert desk.ordered(Do.CANCEL) == [slab]
    assert desk.grade(slab)[5:] == block[5:]


def test_grade_that_is_ready_but_waits_its_turn_past_the_budget_becomes_status_7():
    desk = Desk()
    desk.grade(desk.confirmed(42))
    desk.grade(desk.confirmed(43))
    desk.wait(0.3)
    block = desk.wait(0.02, ack_slab=42, ack_verdict=TAKEN)
    assert (block.result_slab, block.status) == (43, Status.OVER_BUDGET)


def test_part_of_the_ensemble_decides_only_at_the_last_moment():
    desk = Desk()
    desk.confirmed(42).partial = Answer(Status.GRADED_BY_PART, "", lane=2)
    assert desk.wait(0.2).result_slab == 0
    block = desk.wait(0.1)
    assert (block.status, block.grade) == (Status.GRADED_BY_PART, 2)
    assert block.latency_ms <= 250


def test_with_a_hardware_trigger_the_belt_may_stand_before_the_budget_begins():
    desk = Desk(software_trigger=False)
    slab = desk.arm(42)
    assert desk.wait(5).result_slab == 0
    desk.frame()
    block = desk.grade(slab)
    assert block.status == Status.GRADED
    assert block.latency_ms <= 20


def test_frame_from_a_camera_that_came_back_does_not_change_a_result_already_sent():
    desk = Desk(software_trigger=False)
    desk.arm(42)
    desk.handshake.camera_lost()
    sent = desk.wait(0.1)[5:]
    desk.handshake.camera_opened(True, desk.now)
    desk.frame()
    assert desk.wait(0.5)[5:] == sent == (1, 42, Status.NO_PICTURE, 0, 0, 0, 2)


def test_without_a_clock_an_unasked_frame_starts_a_quiet_time_and_another_extends_it():
    desk = Desk(has_clock=False)
    for _ in range(2):
        desk.frame()
        assert desk.wait(0.9, slab=42).state == State.STARTING
        assert [order.do for order in desk.handshake.orders] == [Do.RESTART_STREAM]
        desk.ordered()
    assert desk.wait(0.2).state == State.READY
    assert desk.ordered(Do.ARM)


def test_without_a_clock_a_second_frame_revokes_a_grade_that_is_not_sent_yet():
    desk = Desk(has_clock=False)
    slab = desk.confirmed(42)
    desk.handshake.graded(slab, GRADE, desk.now)
    desk.frame()
    block = desk.wait(0.02)
    assert (block.status, block.grade) == (Status.NO_PICTURE, 0)


def test_quiet_time_that_ends_as_a_slab_is_about_to_leave_waits_for_the_next():
    desk = Desk(has_clock=False)
    desk.frame()
    desk.wait(0.45)
    desk.wait(0.3, slab=42)
    desk.wait(0.3, slab=43)
    assert desk.block.state == State.READY
    desk.poll(slab=44)
    assert [slab.key.slab for slab in desk.ordered(Do.ARM)] == [44]


@pytest.mark.parametrize("trouble", [{"epoch": 2, "slab": 0}, {"beat": 1}], ids=["restart", "silence"])
def test_plc_that_restarts_or_falls_silent_is_owed_nothing(trouble):
    desk = Desk()
    desk.grade(first := desk.confirmed(42))
    second = desk.arm(43)
    assert desk.wait(1.1, **trouble)[3:] == (0,) * 9
    assert desk.ordered(Do.FINISH) == [first, second]


def test_short_break_in_the_link_loses_nothing():
    desk = Desk(software_trigger=False)
    slab = desk.arm(42)
    desk.now += 0.9
    assert desk.poll().armed_slab == 42
    desk.frame()
    assert desk.grade(slab).status == Status.GRADED


def test_results_that_a_plc_never_acknowledges_do_not_pile_up():
    desk = Desk()
    for number in range(1, 2 * MOST_OWED):
        desk.arm(number)
    assert len(desk.handshake.results.owed) == MOST_OWED + 1
