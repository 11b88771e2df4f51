"""From a network's answers under every candidate to its settings, each with the evidence for it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from station.errors import InputError
from station.grading.familiarity import Floats
from station.grading.manifest import MemberEntry
from station.grading.member import are_probabilities, softmax
from station.learning.importing.evidence import Trial, blind_fit, clearly_better, judge, same_answers
from station.learning.importing.flags import Flags, as_flag, written
from station.learning.importing.source import Source, open_size
from station.learning.survey import Survey

SETTINGS = ("layout", "size", "pose", "colours", "scaling", "output", "order")

Basis = Literal["flag", "graph", "outputs", "pictures", "no difference", "cannot tell"]
_Tried = tuple[MemberEntry, Trial]

_FROM_GRAPH = {
    "layout": "the input is {signature}",
    "size": "the input is {signature}",
    "pose": "from the shapes of the input and the pictures",
    "scaling": "the input is whole numbers",
}


@dataclass(frozen=True)
class Finding:
    value: str
    """As its flag takes it. Where the pictures cannot tell, the value that did best."""
    basis: Basis
    evidence: str
    alternatives: tuple[str, ...] = ()
    """The other values that the pictures do not rule out."""


@dataclass(frozen=True)
class Findings:
    """What is known about one file."""

    path: Path
    entry: MemberEntry
    right: int
    beats_chance: bool
    settings: dict[str, Finding]
    notes: list[str]
    warnings: list[str]

    @property
    def questions(self) -> dict[str, Finding]:
        return {name: finding for name, finding in self.settings.items() if finding.basis == "cannot tell"}


def find_settings(source: Source, answers: Floats, survey: Survey, flags: Flags) -> Findings:
    """`answers` is candidate x picture x output."""
    # A wrong scaling can overflow fp16, which rules that candidate out.
    finite = np.array([np.isfinite(raw).all() for raw in answers])
    if not finite.any():
        raise InputError(f"{source.path} gives outputs that are not numbers, whatever the settings. Export it again.")
    output = _find_output(source.path, answers[finite], flags.get("output"))
    order = tuple(map(survey.grades.index, flags["order"])) if "order" in flags else None
    tried = [
        (entry.model_copy(update={"output": output.value, "order": tuple(survey.grades[i] for i in places)}), trial)
        for entry, raw, usable in zip(source.candidates, answers, finite, strict=True)
        if usable
        for places, trial in judge(softmax(raw) if output.value == "logits" else raw, survey.labels, order).items()
    ]
    tried.sort(key=lambda pair: -pair[1].merit)
    allowed = [pair for pair in tried if all(getattr(pair[0], key) == flags[key] for key in SETTINGS if key in flags)]
    if not allowed:
        raise InputError(f"{source.path} gives outputs that are not numbers with these flags. Try another --scaling.")
    entry, best = allowed[0]
    beats_chance = clearly_better(best.fit, blind_fit(survey.labels), survey.groups)
    any_size = open_size(source.network)

    def find(setting: str) -> Finding:
        value = _value(entry, setting)
        if setting == "output":
            return output
        if setting in flags:
            return Finding(value, "flag", f"given with --{setting}")
        if setting != "order" and len({getattr(candidate, setting) for candidate in source.candidates}) == 1:
            words = "the only usual size that runs" if setting == "size" and any_size else _FROM_GRAPH[setting]
            return Finding(value, "graph", words.format(signature=source.signature))
        return _weigh(setting, allowed, survey, beats_chance)

    settings = {setting: find(setting) for setting in SETTINGS}
    warnings = []
    if not beats_chance:
        warnings.append(
            f"It gets {best.right} of {len(best.fit)} right, which is not clearly better than chance. The pictures may "
            "be too few or of another stone, or it needs a preparation that was not tried."
        )
    if clearly_better(tried[0][1].fit, best.fit, survey.groups):
        other, trial = tried[0]
        changes = (as_flag(key, _value(other, key)) for key in SETTINGS if _value(other, key) != _value(entry, key))
        warnings.append(
            f"The pictures speak against the flags: {' '.join(changes)} gets {trial.right} right, not {best.right}."
        )
    if any_size and "size" not in flags:
        warnings.append("It takes any size, and only the usual ones were tried. If you know its own, give --size.")
    # A softmax of numbers from 0 to 1 cannot exceed this.
    ceiling = np.e / (np.e + len(survey.grades) - 1)
    if 0.9 * ceiling < best.confidence.max() <= ceiling + 1e-3:
        warnings.append(
            f"It is never surer than {ceiling:.3f}, as when a softmax is applied twice, so `min_confidence` will send "
            "many slabs to the manual lane. Export it with one softmax or none."
        )
    return Findings(source.path, entry, best.right, beats_chance, settings, source.notes, warnings)


def _value(entry: MemberEntry, setting: str) -> str:
    return written(setting, getattr(entry, setting))


def _weigh(setting: str, ranked: list[_Tried], survey: Survey, beats_chance: bool) -> Finding:
    """The best trial's value stands only if every trial with another value is clearly worse, or answers the same."""
    entry, best = ranked[0]
    value = _value(entry, setting)
    rivals = [(_value(other, setting), trial) for other, trial in ranked if _value(other, setting) != value]
    if not rivals:
        return Finding(value, "outputs", "every other value gives outputs that are not numbers")
    standing = [pair for pair in rivals if not (beats_chance and clearly_better(best.fit, pair[1].fit, survey.groups))]
    differing = [pair for pair in standing if not (beats_chance and same_answers(best, pair[1]))]
    alternatives = tuple(dict.fromkeys(name for name, _ in differing or standing))
    if standing and not differing:
        return Finding(
            value, "no difference", f"{', '.join(alternatives)}: the same answer on every picture", alternatives
        )
    name, trial = (differing or rivals)[0]
    evidence = f"{best.right} of {len(best.fit)} right; {trial.right} with {name}, the next best"
    if differing and trial.right == best.right and (trial.given == best.given).all():
        evidence += f" (mean confidence {best.confidence.mean():.2f} and {trial.confidence.mean():.2f})"
    return Finding(value, "cannot tell" if differing else "pictures", evidence, alternatives)


def _find_output(path: Path, answers: Floats, given: str | None) -> Finding:
    if are_probabilities(answers):
        found = Finding("probabilities", "outputs", "none is negative, and they add up to 1 on every picture")
    elif answers.min() >= 0 and answers.max() <= 1:
        found = Finding("logits", "cannot tell", "they lie from 0 to 1 but do not add up to 1, as after a sigmoid")
    else:
        found = Finding("logits", "outputs", "they do not stay between 0 and 1")
    if given not in (None, found.value):
        raise InputError(f"The outputs of {path} are not {given}: {found.evidence}. Leave out --output for this file.")
    return found if given is None else Finding(given, "flag", "given with --output")
