"""The rule that turns the members' votes into a grade, or sends the slab to the manual lane."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from station.status import Status


@dataclass(frozen=True)
class Policy:
    min_confidence: float = 0.5
    min_members: int | None = None
    """How many finished members may decide. None means that a grade needs them all."""

    def quorum(self, members: int) -> int:
        return members if self.min_members is None else max(1, min(self.min_members, members))


@dataclass(frozen=True)
class Vote:
    member: str
    probabilities: dict[str, float]
    ms: float


@dataclass(frozen=True)
class Decision:
    status: Status
    reason: str
    grade: str | None = None
    """None unless `status.graded`."""
    confidence: float = 0.0
    probabilities: dict[str, float] = field(default_factory=dict)
    """The equal-weight mean of the votes, also for a slab that goes to the manual lane."""
    votes: tuple[Vote, ...] = ()
    readings: dict[str, float] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)
    """Milliseconds spent on `prepare`, `checks` and `members`."""
    fault: str | None = None
    """Set when a member raised, or gave something other than probabilities."""

    @property
    def refusal(self) -> str | None:
        """Why the slab goes to the manual lane, without the figures: for counting. None for a graded slab."""
        return None if self.status.graded else self.reason.partition(":")[0]


def choose(probabilities: Mapping[str, float], ordered: Sequence[str] | None = None) -> tuple[str, float]:
    """The grade whose expected cost is least, and the confidence: 1 less that cost.

    Any mistake costs 1, which makes them the likeliest grade and its probability. With `ordered` grades, it costs
    the number of grades that it is off.
    """
    if ordered is None:
        return max(probabilities.items(), key=lambda item: item[1])
    shares = [probabilities[grade] for grade in ordered]
    costs = [sum(share * abs(true - given) for true, share in enumerate(shares)) for given in range(len(shares))]
    return ordered[costs.index(min(costs))], max(0.0, 1 - min(costs))


def decide(
    votes: Sequence[Vote],
    policy: Policy,
    members: int,
    *,
    flaw: str | None = None,
    strangeness: float = 0.0,
    fault: str | None = None,
    cancelled: bool = False,
    ordered: Sequence[str] | None = None,
) -> Decision:
    """Average the votes that have come from a bundle's `members`; send the slab to the manual lane when in doubt.

    `flaw` is why the picture is unfit, and `strangeness` is above 1 for stone unlike any that the bundle learned.
    """
    grades = votes[0].probabilities if votes else {}
    mean = {grade: fmean(vote.probabilities[grade] for vote in votes) for grade in grades}
    best, confidence = choose(mean, ordered) if votes else (None, 0.0)

    if cancelled:
        status, reason = Status.OVER_BUDGET, f"over budget: {len(votes)} of {members} members had finished"
    elif flaw is not None:
        status, reason = Status.BAD_PICTURE, flaw
    elif len(votes) < policy.quorum(members):
        status, reason = Status.NO_MODEL, fault or f"only {len(votes)} of {members} members voted"
    elif not strangeness <= 1:  # Written so that NaN is refused too.
        status = Status.UNFAMILIAR
        reason = f"unfamiliar: unlike the stone that the model learned ({strangeness:.2f} times the limit)"
    elif confidence < policy.min_confidence:
        status, reason = Status.UNSURE, f"unsure: {best} at {confidence:.3f}, below {policy.min_confidence:g}"
    elif len(votes) < members:
        status, reason = Status.GRADED_BY_PART, f"graded by {len(votes)} of {members} members"
    else:
        status, reason = Status.GRADED, "graded"
    return Decision(status, reason, best if status.graded else None, confidence, mean, tuple(votes), fault=fault)
