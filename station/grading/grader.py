"""Frame to decision: preparation, picture checks, and the members."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from time import perf_counter

import numpy as np

from station.config import AUTO, Device, Framing
from station.errors import InputError
from station.grading.bundle import Bundle
from station.grading.decision import Decision, Policy, Vote, decide
from station.grading.member import Answer, Member, are_probabilities
from station.grading.onnx_file import parse_onnx
from station.grading.runtime import Cancel, cores, tries_cuda
from station.imaging.checks import find_flaw, measure
from station.imaging.pictures import Frame
from station.imaging.prepare import SIZE, Views, place

__all__ = ["Cancel", "Grader", "warm_grader"]

# A member with a larger file keeps every core busy by itself. A smaller one loses much of its time to waking threads.
_SMALL_BYTES = 16_000_000

_Timed = tuple[Answer, float]


class Grader:
    """A loaded bundle. It grades one slab at a time."""

    def __init__(self, bundle: Bundle, device: Device = "auto") -> None:
        self.bundle = bundle
        entries = bundle.manifest.members
        small = all(bundle.size(entry.file) <= _SMALL_BYTES for entry in entries)
        # On a GPU such a bundle is slower, and rounds differently from the CPU that it was scored on.
        if device == "auto" and small and tries_cuda(device) and _has_int8(bundle):
            device = "cpu"
        at_once = min(len(entries), cores()) if small and not tries_cuda(device) else 1
        self.members = [Member(bundle, entry, device, threads=cores() // at_once) for entry in entries]
        self._crew = ThreadPoolExecutor(at_once, "member") if at_once > 1 else None
        self._took_ms = dict.fromkeys(self.members, 0.0)
        self.device = "cuda" if all(member.device == "cuda" for member in self.members) else "cpu"
        self._familiarity = bundle.familiarity()

    def warm(self) -> None:
        """Take the slow first runs before any slab does. A member that does not work is an InputError."""
        frame = np.random.default_rng(0).integers(96, 160, (SIZE[1], SIZE[0], 3), np.uint8)
        for _ in range(3):
            if fault := self.grade(frame, Policy()).fault:
                raise InputError(
                    f"The model {self.bundle.folder} does not work: {fault}.\n"
                    "Copy the whole bundle again, or correct that member's entry in model.toml."
                )

    def grade(
        self,
        frame: Frame,
        policy: Policy,
        framing: Framing = AUTO,
        cancel: Cancel | None = None,
        on_partial: Callable[[Decision], None] | None = None,
    ) -> Decision:
        """Decide on one slab. A bad frame or a failing member gives a manual decision, never an exception.

        `on_partial` hears what the finished members would decide, each time that enough have voted and more are to run.
        """
        cancel = cancel or Cancel()
        started = perf_counter()
        try:
            placed = place(frame, framing)
        except InputError as error:
            return decide((), policy, len(self.members), flaw=str(error))
        views = Views(placed.fitted(), self.bundle.manifest.steps)
        prepared = perf_counter()
        answers = self._start(views, cancel, in_order=policy.quorum(len(self.members)) < len(self.members))
        readings = measure(views.plain)
        flaw = placed.flaw or find_flaw(readings, self.bundle.manifest.limits)
        checked = perf_counter()
        votes: list[Vote] = []
        faults: list[str] = []

        def so_far() -> Decision:
            decision = decide(
                votes,
                policy,
                len(self.members),
                flaw=flaw,
                strangeness=readings.get("strangeness", 0.0),
                fault="; ".join(faults) or None,
                cancelled=cancel.is_set(),
                ordered=self.bundle.manifest.ordered,
            )
            seconds = {"prepare": prepared - started, "checks": checked - prepared, "members": perf_counter() - checked}
            return replace(decision, readings=dict(readings), timings={stage: 1000 * s for stage, s in seconds.items()})

        # Members vote on a flawed picture too, so that its record shows what the model made of it.
        # Votes count in the bundle's order, whichever is ready first, so a slab's result does not hang on a race.
        # Every member is waited for, also after a cancel, so that none is still at work when the next slab comes.
        for entry, answer in zip(self.bundle.manifest.members, answers, strict=True):
            if on_partial and not cancel.is_set() and len(votes) >= policy.quorum(len(self.members)):
                on_partial(so_far())
            try:
                vote, strangeness = self._count(entry.name, *answer(), judge="strangeness" not in readings)
            except Exception as error:  # Whatever a member does, the slab needs its answer.
                if not cancel.is_set():
                    faults.append(f"{entry.file} failed: {' '.join(str(error).split()) or type(error).__name__}")
                continue
            votes.append(vote)
            if strangeness is not None:
                readings["strangeness"] = strangeness
        return so_far()

    def _start(self, views: Views, cancel: Cancel, in_order: bool) -> list[Callable[[], _Timed]]:
        """For each member, a call that gives its answer. Small members set off at once, one on each core."""
        if self._crew is None:
            return [partial(self._ask, member, views, cancel) for member in self.members]
        # With the slowest first, the cores finish closest together.
        queue = self.members if in_order else sorted(self.members, key=lambda member: -self._took_ms[member])
        running: dict[Member, Future[_Timed]] = {
            member: self._crew.submit(self._ask, member, views, cancel) for member in queue
        }
        return [running[member].result for member in self.members]

    def _ask(self, member: Member, views: Views, cancel: Cancel) -> _Timed:
        if cancel.is_set():
            raise TimeoutError
        started = perf_counter()
        answer = member.run(views, cancel)
        self._took_ms[member] = ms = 1000 * (perf_counter() - started)
        return answer, ms

    def _count(self, name: str, answer: Answer, ms: float, judge: bool) -> tuple[Vote, float | None]:
        """A member's vote and, if it is to `judge`, how strange it finds the stone."""
        grades, shares = self.bundle.grades, answer.probabilities
        if len(shares) != len(grades):
            raise ValueError(f"it gives {len(shares)} outputs, but model.toml lists {len(grades)} grades")
        if not are_probabilities(shares):
            raise ValueError(f"its outputs are not probabilities (least {shares.min():.3g}, sum {shares.sum():.3g})")
        strangeness = None
        if judge and name in self._familiarity:
            familiarity = self._familiarity[name]
            if answer.features is None or answer.features.shape != familiarity.centre.shape:
                raise ValueError("its features are not those that learned.npz describes")
            strangeness = familiarity.strangeness(answer.features)
            if not np.isfinite(strangeness):
                raise ValueError("its features are not numbers")
        probabilities = dict(zip(grades, np.minimum(shares, 1).tolist(), strict=True))
        return Vote(name, probabilities, ms), strangeness


def _has_int8(bundle: Bundle) -> bool:
    # Imported late: without a GPU, the line does without the onnx library and its memory.
    from station.grading.graphs import is_quantised

    files = (entry.file for entry in bundle.manifest.members)
    return any(is_quantised(parse_onnx(bundle.read(file), bundle.folder / file)) for file in files)


def warm_grader(bundle: Bundle, device: Device) -> Grader:
    grader = Grader(bundle, device)
    grader.warm()
    return grader
