"""Holds a new model, and each of its members, against the running one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from station.config import Device
from station.control.verdict import Comparison, Finding, Job
from station.grading.bundle import Bundle
from station.grading.decision import Decision
from station.grading.grader import Grader
from station.learning.vetting.pictures import Pictures, Shares, references, reviewed
from station.learning.vetting.trial import Trial
from station.learning.vetting.worse import (
    ENSEMBLE_MARGIN,
    FLATTERY,
    MEMBER_MARGIN,
    Grades,
    beats_guessing,
    clearly_fewer,
    why_worse,
)

# With so many reviewed slabs of every grade, they take the place of the reference pictures.
ENOUGH_OF_A_GRADE = 8
OVERRIDE = "Copy the right files. If you know that the model is better, use `station model install --yes`."

Votes = dict[str, Shares]


class Quality:
    def __init__(self, trial: Trial, running: Bundle | None = None, device: Device = "cpu") -> None:
        self.comparisons: list[Comparison] = []
        self._device = device
        self._trial = trial
        self._running = running
        self._new = trial.grader.bundle
        self._faults: list[str] = []
        self._scores: list[str] = []

    def judge(self, job: Job) -> Finding:
        running = self._running
        recent = reviewed(job.line.state_dir, job.number, self._new, job.framing, running)
        if not (running and recent.samples and self._compare(recent, running)):
            owner = running
            if owner is None or not (pictures := references(owner)).samples:
                owner, pictures = self._new, references(self._new)
            if pictures.samples:
                self._compare(pictures, owner)
        if self._faults:
            return Finding(check="quality", ok=False, words=" ".join((*self._faults, OVERRIDE)))
        words = " ".join(self._scores) or "Not compared: neither model has reference pictures, and none are reviewed."
        return Finding(check="quality", ok=True, words=words)

    def judge_alone(self, own: Pictures, decisions: list[Decision]) -> str | None:
        """What is wrong with the decisions that it made on its own reference pictures."""
        self._compare(own, self._new, decisions)
        return " ".join(self._faults) or None

    @cached_property
    def _old(self) -> Trial:
        assert self._running
        return Trial(Grader(self._running, self._device))

    def _compare(self, pictures: Pictures, owner: Bundle, decisions: list[Decision] | None = None) -> bool:
        """Say whether these pictures settle the matter. Reviewers see hard slabs first, on which all models guess."""
        grades, samples = self._new.grades, pictures.samples
        frames = [sample.frame for sample in samples]
        truth = np.array([grades.index(sample.grade) for sample in samples], np.intp)
        decisions = decisions or self._trial.grade(frames)
        graded = _graded(decisions)
        # A first model can only be held against what it says of itself.
        recorded = all(sample.votes for sample in samples) and (owner is self._running or not self._running)
        old = self._old.grade(frames) if self._running and (not recorded or graded.mean() < 0.5) else None
        old_votes = [sample.votes for sample in samples] if recorded else _votes(old) if old else None
        was = self._likeliest(old_votes) if old_votes else {}
        weakest = min(was.values(), key=lambda given: int((given == truth).sum()), default=None)
        rival = "the running model" if self._running else "at its training, it"
        these = f"{len(samples)} {'reference pictures' if pictures.kind == 'reference' else 'reviewed slabs'}"
        files = {member.name: member.file for member in self._new.manifest.members}

        now = self._likeliest(_votes(decisions))
        for member, given in now.items():
            before = was.get(member, weakest)
            margin = (MEMBER_MARGIN if member else ENSEMBLE_MARGIN) + FLATTERY * pictures.flattering
            why = why_worse(given, before, truth, len(grades), margin)
            right, right_before = int((given == truth).sum()), None if before is None else int((before == truth).sum())
            self.comparisons.append(
                Comparison(
                    pictures=pictures.kind,
                    count=len(samples),
                    member=member,
                    right=right,
                    right_before=right_before,
                    worse=why is not None,
                )
            )
            score = f"gets {right} of {these} right" + ("" if before is None else f" ({rival} got {right_before})")
            if why:
                self._faults.append(
                    f"{files[member] if member else 'The ensemble'} is clearly worse: it {score}, and {why}."
                )
            elif member is None:
                self._scores.append(f"It {score}.")
        if old and clearly_fewer(graded, _graded(old)):
            causes = Counter(decision.status.words for decision in decisions if not decision.status.graded)
            self._faults.append(
                f"It is clearly worse: it sends {causes.total()} of {these} to the manual lane, most as "
                f"{causes.most_common(1)[0][0]} ({rival} sends {int((~_graded(old)).sum())})."
            )
        fair = np.array([not sample.learned for sample in samples])
        if not fair.all():
            self._scores.append(f"It was trained on {int((~fair).sum())} of those.")
        counts = np.bincount(truth[fair], minlength=len(grades))
        return bool(self._faults) or (
            int(counts.min()) >= ENOUGH_OF_A_GRADE
            and all(beats_guessing(given[fair], truth[fair], counts.max() / counts.sum()) for given in now.values())
        )

    def _likeliest(self, votes: Sequence[Votes]) -> dict[str | None, Grades]:
        """Each member's grades, then under None the ensemble's. By name, since bundles may order them differently."""
        shares = {
            member: np.array([[vote[member][grade] for grade in self._new.grades] for vote in votes])
            for member in votes[0]
        }
        likeliest: dict[str | None, Grades] = {member: rows.argmax(axis=1) for member, rows in shares.items()}
        return likeliest | {None: np.sum(list(shares.values()), axis=0).argmax(axis=1)}


def _votes(decisions: Iterable[Decision]) -> list[Votes]:
    return [{vote.member: vote.probabilities for vote in decision.votes} for decision in decisions]


def _graded(decisions: Iterable[Decision]) -> np.typing.NDArray[np.bool_]:
    return np.array([decision.status.graded for decision in decisions])
