"""Time a bundle stage by stage, and a baseline beside it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from time import perf_counter, sleep

import numpy as np
import onnxruntime as ort

from station.config import AUTO, CUT, Framing
from station.grading.decision import Policy
from station.grading.grader import Grader
from station.imaging.pictures import Frame
from station.imaging.prepare import fit
from station.learning.progress import Progress, silently
from station.learning.trunks import PICTURE

_WARM_UP_RUNS = 3


@dataclass(frozen=True)
class Times:
    """Milliseconds."""

    p50: float
    p99: float

    @classmethod
    def of(cls, ms: Sequence[float]) -> Times:
        return cls(*np.percentile(ms, [50, 99]).round(3).tolist())


@dataclass(frozen=True)
class Bench:
    frame_to_decision_ms: Times
    stages_ms: dict[str, Times]
    members_ms: dict[str, Times]


def time_grader(
    grader: Grader,
    frames: Sequence[Frame],
    runs: int,
    progress: Progress = silently,
    framing: Framing = AUTO,
    pause_s: float = 0,
) -> Bench:
    whole = []
    stages, members = defaultdict(list), defaultdict(list)
    for frame in progress(list(islice(cycle(frames), runs)), "Timing the model"):
        sleep(pause_s)
        started = perf_counter()
        decision = grader.grade(frame, Policy(), framing)
        whole.append(1000 * (perf_counter() - started))
        for stage, ms in decision.timings.items():
            stages[stage].append(ms)
        for vote in decision.votes:
            members[vote.member].append(vote.ms)
    return Bench(
        Times.of(whole),
        {stage: Times.of(ms) for stage, ms in stages.items()},
        {member: Times.of(ms) for member, ms in members.items()},
    )


def time_baseline(model: bytes, frames: Sequence[Frame], runs: int, progress: Progress = silently) -> Times:
    """Frame to likeliest grade with ONNX Runtime's default options: all cores, and threads that spin.

    Its session lives only during this call, so those threads cannot slow anything that is timed before or after.
    """
    session = ort.InferenceSession(model, providers=["CPUExecutionProvider"])
    ms = []
    for frame in progress(list(islice(cycle(frames), _WARM_UP_RUNS + runs)), "Timing the baseline"):
        started = perf_counter()
        session.run(None, {PICTURE: fit(frame, CUT)[None]})[0].argmax()
        ms.append(1000 * (perf_counter() - started))
    return Times.of(ms[_WARM_UP_RUNS:])
