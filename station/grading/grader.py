"""Frame to decision: preparation, picture checks, then the members one after another."""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter

import numpy as np

from station.config import AUTO, Device, Framing
from station.errors import InputError
from station.grading.bundle import Bundle
from station.grading.decision import Decision, Policy, Vote, decide
from station.grading.member import Member
from station.grading.runtime import Cancel
from station.imaging.checks import find_flaw, measure
from station.imaging.pictures import Frame
from station.imaging.prepare import SIZE, Views, place

__all__ = ["Cancel", "Grader"]

# Wide enough for the rounding of an fp16 softmax.
_SUM_TOLERANCE = 0.02


class Grader:
    """A loaded bundle. It grades one slab at a time."""

    def __init__(self, bundle: Bundle, device: Device = "auto") -> None:
        self.bundle = bundle
        self.members = [Member(bundle, entry, device) for entry in bundle.manifest.members]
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
            )
            seconds = {"prepare": prepared - started, "checks": checked - prepared, "members": perf_counter() - checked}
            return replace(decision, readings=dict(readings), timings={stage: 1000 * s for stage, s in seconds.items()})

        # Members vote on a flawed picture too, so that its record shows what the model made of it.
        for entry, member in zip(self.bundle.manifest.members, self.members, strict=True):
            if cancel.is_set():
                break
            if on_partial and len(votes) >= policy.quorum(len(self.members)):
                on_partial(so_far())
            try:
                vote, strangeness = self._ask(entry.name, member, views, cancel, judge="strangeness" not in readings)
            except Exception as error:  # Whatever a member does, the slab needs its answer.
                if not cancel.is_set():
                    faults.append(f"{entry.file} failed: {' '.join(str(error).split()) or type(error).__name__}")
                continue
            votes.append(vote)
            if strangeness is not None:
                readings["strangeness"] = strangeness
        return so_far()

    def _ask(self, name: str, member: Member, views: Views, cancel: Cancel, judge: bool) -> tuple[Vote, float | None]:
        """A member's vote and, if it is to `judge`, how strange it finds the stone."""
        started = perf_counter()
        answer = member.run(views, cancel)
        grades, shares = self.bundle.grades, answer.probabilities
        if len(shares) != len(grades):
            raise ValueError(f"it gives {len(shares)} outputs, but model.toml lists {len(grades)} grades")
        if not (shares.min() >= 0 and abs(shares.sum() - 1) <= _SUM_TOLERANCE):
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
        return Vote(name, probabilities, 1000 * (perf_counter() - started)), strangeness
