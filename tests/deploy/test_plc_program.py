"""The shipped PLC program, on a belt of slabs with real lengths, against the station's own handshake."""

import random
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from station.plc.handshake import Handshake, Timing
from station.plc.registers import StationBlock, decode_plc, encode
from station.plc.slab import Answer, Do
from station.status import Status
from tests.deploy.structured_text import FunctionBlock

SOURCE = (Path(__file__).parents[2] / "deploy/plc/StationSorter.st").read_text()
SCAN_S, STEP = 0.01, 10  # One count is a millimetre, and the belt runs at a metre a second.
VIEW, MARGIN, GATE, CLEAR, LANES = (200, 900), 20, 1500, 1650, 30
LAYOUT = {"ViewStart": VIEW[0], "ViewEnd": VIEW[1], "Margin": MARGIN, "MostBack": 50}
LAYOUT |= {"GateAt": GATE, "GateClear": CLEAR}


@dataclass
class Stone:
    nose: int
    length: int
    lane: int
    sent_to: set = field(default_factory=set)
    left_by: set = field(default_factory=set)


class Line:
    def __init__(self, software_trigger, seed=0, lengths=(400, 450), gaps=(200, 400)):
        self.chance, self.lengths, self.gaps = random.Random(seed), lengths, gaps
        self.software_trigger = software_trigger
        self.station = Handshake(Timing(0.25, software_trigger))
        self.station.models_warm = True
        self.station.camera_opened(True, 0)
        self.now, self.encoder, self.words = 0.0, 65000, [0] * 14
        self.belt, self.done = [Stone(-1000, 400, 1)], []
        self.restart_plc(epoch=32765)

    def restart_plc(self, epoch=None):
        self.plc = FunctionBlock(SOURCE, epoch=epoch or self.plc.epoch, Product=1, HighestLane=LANES, **LAYOUT)

    def run(self, scans, step=STEP, spoil=lambda words: words):
        for _ in range(scans):
            self.now += SCAN_S
            self._move(step)
            self.plc.Encoder, self.plc.FromStation = self.encoder % 65536, spoil(self.words)
            self.plc.Eye = any(stone.nose - stone.length < 0 <= stone.nose for stone in self.belt)
            self.plc.scan(self.now)
            for stone in self.belt:
                if stone.nose - stone.length + MARGIN < GATE <= stone.nose - MARGIN:
                    stone.sent_to.add(self.plc.Lane)
                if GATE <= stone.nose - stone.length < CLEAR - MARGIN:
                    stone.left_by.add(self.plc.Lane)
            self._serve()

    def _move(self, step):
        self.encoder += step
        for stone in self.belt:
            stone.nose += step
        if (last := self.belt[-1]).nose > 0:
            nose = last.nose - last.length - self.chance.randint(*self.gaps)
            self.belt.append(Stone(nose, self.chance.randint(*self.lengths), last.lane % LANES + 1))
        if self.belt[0].nose - self.belt[0].length > GATE + 200:
            self.done.append(self.belt.pop(0))

    def _serve(self):
        if self.plc.Trigger and not self.software_trigger:
            self._photograph()
        self.station.read(decode_plc(list(self.plc.ToStation)), self.now)
        while self.station.orders:
            do, slab = self.station.orders.popleft()
            if do is Do.ARM and self.station.armed(slab, None, self.now) and self.software_trigger:
                self._photograph()
        if block := self.station.write(self.now, 0):
            self.words = encode(block)

    def _photograph(self):
        seen = [stone for stone in self.belt if VIEW[0] <= stone.nose - stone.length and stone.nose <= VIEW[1]]
        answer = Answer(Status.GRADED, "", seen[0].lane, 1) if seen else Answer(Status.BAD_PICTURE, "")
        if slab := self.station.frame(None, self.now):
            self.station.graded(slab, answer, self.now)

    def graded(self):
        assert all(stone.sent_to <= {0, stone.lane} for stone in self.done), "a slab got another slab's lane"
        return sum(stone.sent_to == {stone.lane} for stone in self.done)


@pytest.mark.parametrize("software_trigger", [False, True])
def test_every_slab_gets_its_own_lane(software_trigger):
    line = Line(software_trigger)
    line.run(3000)
    assert line.graded() == len(line.done) > 30
    assert (line.plc.StationReady, line.plc.ToStation[8]) == (True, 0)


def test_gate_stays_set_until_the_tail_is_through():
    line = Line(software_trigger=False)
    line.run(1200)
    assert [stone.left_by for stone in line.done[:5]] == [{1}, {2}, {3}, {4}, {5}]


def test_slab_that_follows_too_closely_still_meets_its_own_lane():
    line = Line(software_trigger=False, lengths=(500, 550), gaps=(100, 120))
    line.run(3000)
    assert line.graded() == len(line.done) > 32


@pytest.mark.parametrize("seed", range(4))
def test_no_fault_gives_a_slab_another_slabs_lane(seed):
    line = Line(software_trigger=seed % 2, seed=seed, lengths=(150, 500), gaps=(60, 500))
    chance = line.chance

    def forget():
        line.plc.Forget = True
        line.run(chance.randint(1, 30))
        line.plc.Forget = False

    def torn(words):
        return [chance.randint(-5, 40) if chance.random() < 0.03 else word for word in words]

    faults = (
        line.restart_plc,
        forget,
        lambda: line.run(chance.randint(1, 200), step=0),
        lambda: line.run(chance.randint(1, 30), step=-STEP),
        lambda: line.run(200, spoil=torn),
        lambda: line.run(150, spoil=lambda _, frozen=line.words: frozen),
    )
    for _ in range(24):
        line.run(chance.randint(50, 400))
        chance.choice(faults)()
    assert line.graded() > len(line.done) / 3


def test_silent_station_is_reported_and_its_slabs_go_to_the_manual_lane():
    line = Line(software_trigger=False)
    line.run(1000, spoil=lambda _: encode(StationBlock(beat=5, state=1)))
    assert (line.plc.StationSilent, line.plc.StationReady, line.graded()) == (True, False, 0)
    assert line.plc.ToStation[8] >= len(line.done) > 5


def test_grade_without_a_lane_goes_to_the_manual_lane():
    line = Line(software_trigger=False)
    line.plc.HighestLane = 3
    line.run(1200)
    assert [stone.sent_to for stone in line.done[:5]] == [{1}, {2}, {3}, {0}, {0}]
