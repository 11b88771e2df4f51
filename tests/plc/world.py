"""A whole line around the real handshake and the simulator's PLC program, on a fake clock, with random faults.

A seed fixes the line and all that happens on it. Faults stay within the limits that docs/plc.md states.
"""

import heapq
import itertools
import random
from dataclasses import dataclass

from station.plc.handshake import Handshake, Timing
from station.plc.registers import LARGEST, decode_plc, encode, step
from station.plc.slab import Answer, Do
from station.simulator.conveyor import Conveyor, Piece
from station.simulator.sorter import Sorter
from station.status import Status
from tests.plc.referee import Referee, lane_for

# How often each fault begins, per slab and outside storms. Most last from 20 ms to 2.4 s, and may overlap.
FAULTS = {
    "lost frames": 0.002,
    "late frames": 0.004,
    "extra frame": 0.004,
    "camera lost": 0.001,
    "slow camera thread": 0.002,
    "slow link": 0.002,
    "lost reads": 0.002,
    "lost writes": 0.002,
    "late writes": 0.001,
    "torn blocks": 0.004,
    "invalid blocks": 0.001,
    "PLC stopped": 0.001,
    "PLC restart": 0.001,
    "station restart": 0.001,
    "station starved": 0.001,
    "belt stopped": 0.003,
    "slabs close together": 0.003,
    "slow grading": 0.003,
    "stalled disk": 0.002,
    "product change": 0.05,
}
# Rare faults would hardly ever meet, so they come in storms.
STORM_EVERY, STORM_SLABS, STORM_GAIN = 150, 8, 20
TIMEOUT_S = 0.2


@dataclass(frozen=True)
class Line:
    timing: Timing
    has_clock: bool
    scan_s: float
    poll_s: float
    frame_s: float
    slack: float  # The zone's length, as a multiple of the least that is documented.

    @classmethod
    def from_seed(cls, seed):
        """Any four seeds in a row give both triggers, with and without a clock."""
        dice = random.Random(seed)
        timing = Timing(dice.choice([0.1, 0.25]), bool(seed & 1), dice.choice([0.3, 1]), dice.choice([0.3, 1]))
        scan_s, poll_s = dice.choice([(0.01, 0.005), (0.01, 0.01), (0.02, 0.02), (0.02, 0.03)])
        return cls(timing, bool(seed & 2), scan_s, poll_s, dice.choice([0.01, 0.02]), dice.uniform(1, 1.3))

    def belt(self):
        if self.timing.software_trigger:
            before, after = 0, 2 * self.scan_s + 3 * self.poll_s + self.frame_s
        else:
            before, after = 2 * self.scan_s + self.poll_s + 0.005, 2 * self.scan_s + 2 * self.poll_s + self.frame_s
        zone = self.slack * (before + after)
        return Conveyor(zone, gate=zone + self.timing.budget_s + 0.3, in_place=self.slack * before)


@dataclass(eq=False)
class Shot:
    """A frame on its way."""

    key: tuple | None  # The key that it was triggered for.
    piece: Piece | None = None
    exposed: int | None = None


class World:
    def __init__(self, seed, faults=FAULTS, line=None, station=Handshake, plc=Sorter):
        self.line = line or Line.from_seed(seed)
        self.referee = Referee(self.line.timing)
        self.now = 0.0
        self._dice = random.Random(seed)
        self._faults = faults
        self._new_station, self._new_plc = station, plc
        self._events, self._order = [], itertools.count()
        self._until = dict.fromkeys(FAULTS, 0.0)
        self.belt, self._product, self._to_feed = self.line.belt(), 1, 0
        # Every counter starts just short of its wrap.
        self.sorter = plc(LARGEST - self._dice.randrange(2), LARGEST - self._dice.randrange(50), LARGEST - 500)
        self._plc_block = self._last_read = self.sorter.block
        self._station_words = [0] * 14
        self.station = None
        self._link_free_at = 0.0
        self._camera_open, self._clock_zero = False, 0.0
        self._shots, self._surplus = set(), {None}
        self._after(0, self._start_station)
        self._after(0, self._scan)

    def run(self, slabs):
        self._to_feed = slabs
        self._after(self.line.timing.quiet_s + 0.5, self._feed, self.belt.travelled)
        while self._to_feed or self.belt.pieces:
            self._next_event()
        return self.finish()

    def wait(self, seconds):
        end = self.now + seconds
        while self._events[0][0] < end:
            self._next_event()
        self.now = end

    def finish(self):
        self.wait(max(self.now, *self._until.values()) - self.now + 5)
        self.referee.line_is_empty()
        return self.referee

    def _next_event(self):
        self.now, _, happen, details = heapq.heappop(self._events)
        happen(*details)

    def _after(self, delay, happen, *details):
        heapq.heappush(self._events, (self.now + delay, next(self._order), happen, details))

    def _in_station(self, delay, happen, *details):
        """Schedule a step of the station that runs now. It is lost if that station dies."""
        self._after(delay, self._station_step, self.station, happen, details)

    def _station_step(self, station, happen, details):
        if station is not self.station:
            return
        if self._during("station starved"):
            self._in_station(self._until["station starved"] - self.now, happen, *details)
        else:
            happen(*details)
            if station.orders:
                self._obey()

    # Faults

    def _during(self, fault):
        return self.now < self._until[fault]

    def _plan_faults(self, pitch):
        stormy = self._to_feed % STORM_EVERY < STORM_SLABS
        gain = STORM_GAIN if stormy else 1
        for fault, rate in self._faults.items():
            if self._dice.random() < rate * gain:
                self._after(self._dice.uniform(0, pitch), self.begin, fault, 0.02 * 120 ** self._dice.random())

    def begin(self, fault, lasts):
        self.referee.counts[fault] += 1
        self._until[fault] = max(self._until[fault], self.now + lasts)
        if fault == "product change":
            self._product = self._product % 3 + 1
        elif fault == "extra frame":
            self._trigger(None)
        elif fault == "PLC restart":
            last_slab = self._dice.choice([0, max(0, self.sorter.block.ack_slab - self._dice.randrange(3))])
            self.sorter, self._station_words = self._new_plc(step(self.sorter.block.epoch), last_slab), [0] * 14
        elif fault == "station restart" and self.station:
            self.station, self._camera_open = None, False
            self._after(lasts, self._start_station)
        elif fault == "camera lost" and self._camera_open:
            self._camera_open = False
            self._in_station(0, self.station.camera_lost)
            self._in_station(lasts, self._open_camera)

    # The belt and the PLC

    def _feed(self, due):
        if self.belt.travelled < due:
            self._after(max(due - self.belt.travelled, self.line.scan_s), self._feed, due)
            return
        # A piece enters at some moment between two scans.
        self.belt.put(self._product).entered += self._dice.uniform(-self.line.scan_s, 0)
        self._to_feed -= 1
        pitch = self.belt.zone + self.line.scan_s * self._dice.uniform(1, 2)
        if self._during("slabs close together"):
            pitch *= self._dice.uniform(0.3, 1)
        if self._to_feed:
            self._plan_faults(pitch)
            self._after(pitch, self._feed, self.belt.travelled + pitch)

    def _scan(self):
        self._after(self.line.scan_s, self._scan)
        if not self._during("belt stopped"):
            for piece in self.belt.move(self.line.scan_s):
                self.referee.at_gate(piece, self.sorter.sort(piece))
        if self._during("PLC stopped") or self._during("PLC restart"):
            return
        before, block = self._plc_block, self.sorter.scan(self._station_words, self.belt, self.now)
        self._plc_block = block
        if block.slab and block.key != before.key:
            self.referee.named(block.key, self.belt.in_zone()[0])
        if self.sorter.fire and not self.line.timing.software_trigger:
            self._trigger(block.key)

    # The link, used as the station's PLC thread uses it

    def _poll(self):
        if self.now < self._link_free_at < float("inf"):
            self._in_station(self._link_free_at - self.now, self._poll)
        elif self._during("lost reads") or self._during("PLC restart"):
            self._link_free_at = float("inf")
            self.station.advance(self.now)
            self._in_station(self._dice.choice([0.02, TIMEOUT_S]), self._poll)
        else:
            block = self._plc_block
            if self._during("invalid blocks"):
                block = None
            elif self._during("torn blocks"):
                block = decode_plc(self._torn(encode(self._last_read), encode(block)))
            self._last_read = block or self._last_read
            if self._during("slow link"):
                self._link_free_at = float("inf")
                self._in_station(self._dice.uniform(0, TIMEOUT_S), self._take_reply, block)
            else:
                self._take_reply(block)

    def _take_reply(self, block):
        self._link_free_at = self.now
        if block:
            self.referee.read(block, self.now)
            self.station.read(block, self.now)
            self._obey()
        self._write()
        self._in_station(self.line.poll_s * (1 - 0.1 * self._dice.random()), self._poll)

    def _write(self):
        if self.now < self._link_free_at or not (block := self.station.write(self.now, 0)):
            return
        self._obey()
        self.referee.wrote(block, self.now)
        words = encode(block)
        if self._during("lost writes"):
            self._link_free_at = self.now + self._dice.choice([0, TIMEOUT_S])
        elif self._during("late writes"):  # They time out, and land after later ones.
            self._link_free_at = self.now + TIMEOUT_S
            self._after(self._dice.uniform(1, 3) * TIMEOUT_S, self._land, words)
        elif self._during("slow link"):
            self._link_free_at = self.now + self._dice.uniform(0, TIMEOUT_S)
            self._after(self._link_free_at - self.now, self._land, words)
        elif self._during("torn blocks"):
            self._link_free_at = self.now + self.line.scan_s
            self._land(self._torn(self._station_words, words))
            self._after(self.line.scan_s, self._land, words)
        else:
            self._land(words)

    def _land(self, words):
        self._station_words = words

    def _torn(self, old, new):
        cut = self._dice.randrange(2 * len(old))  # Half the time, the block stays whole.
        return new[:cut] + old[cut:]

    # The camera

    def _open_camera(self):
        if self.line.has_clock:
            # Its clock starts again, and its frames are gone. A folder would still get those on their way.
            self._clock_zero, self._shots = self.now, set()
        self._camera_open = True
        self.station.camera_opened(self.line.has_clock, self.now)

    def _clock(self):
        return round((self.now - self._clock_zero) * 1e9) if self.line.has_clock else None

    def _arm(self, slab):
        if not self._camera_open or not self.station.armed(slab, self._clock(), self.now):
            return
        self.referee.armed(slab)
        if not self.line.has_clock:
            # The stated limit: without a clock, no surplus frame is on its way across an arm.
            self._shots = {shot for shot in self._shots if shot.key not in self._surplus}
            self._surplus = {None}
        if self.line.timing.software_trigger:
            self._trigger(slab.key)
        self._write()

    def _trigger(self, key):
        if self._during("lost frames"):
            return
        shot = Shot(key)
        self._shots.add(shot)
        self._after(self._dice.uniform(0, 0.001), self._expose, shot)
        self._after(self._frame_takes(), self._arrive, shot)

    def _frame_takes(self):
        longest = self.line.frame_s
        if self._during("late frames"):
            longest = 3 if self.line.has_clock else self.line.timing.quiet_s
        return self._dice.uniform(0.1, 1) * longest

    def _arming_takes(self):
        return self._dice.uniform(0, 0.3 if self._during("slow camera thread") else 0.002)

    def _expose(self, shot):
        # With two pieces in view, grading may be fooled by either.
        in_view = self.belt.in_zone()
        shot.piece, shot.exposed = self._dice.choice(in_view) if in_view else None, self._clock()

    def _arrive(self, shot):
        if self._camera_open and self._during("station starved"):
            self._after(self._until["station starved"] - self.now, self._arrive, shot)
            return
        arrives = shot in self._shots and self._camera_open
        self._shots.discard(shot)
        if arrives:
            if slab := self.station.frame(shot.exposed, self.now):
                if shot.key is None:
                    self._surplus.add(slab.key)
                self._grade(slab, shot.piece)
            self._obey()
            self._write()

    # The rest of the station

    def _start_station(self):
        self.station = self._new_station(self.line.timing)
        self.station.models_warm = True
        self._link_free_at = self.now
        self.referee.station_started()
        self._in_station(self._dice.uniform(0, 0.05), self._open_camera)
        self._in_station(0, self._poll)

    def _grading_takes(self):
        return self.line.timing.budget_s * self._dice.uniform(0.1, 3 if self._during("slow grading") else 0.4)

    def _grade(self, slab, piece):
        took = self._grading_takes()
        answer = Answer(Status.BAD_PICTURE, "no slab in view")
        if piece:
            answer = Answer(Status.GRADED, "", lane_for(piece, slab.product), 0.9)
            if slab.product == 3:
                self._in_station(took / 2, setattr, slab, "partial", Answer(Status.GRADED_BY_PART, "", answer.lane))
        self._in_station(took, lambda: self.station.graded(slab, answer, self.now))

    def _obey(self):
        """Restarting the stream and cancelling a grade are ignored, as they may come too late on a real line."""
        while self.station.orders:
            do, slab = self.station.orders.popleft()
            if do is Do.ARM:
                self._in_station(self._arming_takes(), self._arm, slab)
            elif do is Do.RECORD:
                self.referee.recording(slab)
                self._in_station(1 if self._during("stalled disk") else 0.001, self.station.recorded, slab, slab.answer)
            elif do is Do.FINISH:
                self.referee.finished(slab, self.now)
