"""The import from end to end: try every candidate on every picture, and write a bundle if no question is left."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from station.errors import InputError
from station.imaging.pictures import read_picture
from station.imaging.prepare import Step, Views
from station.imaging.slab_files import read_slab
from station.learning.data import Data
from station.learning.destination import new_bundle
from station.learning.importing.assembly import assemble
from station.learning.importing.findings import Findings, find_settings
from station.learning.importing.flags import as_flag, read_flags
from station.learning.importing.source import member_file, open_source
from station.learning.progress import Progress, silently
from station.learning.scores import Scores
from station.learning.survey import take_survey

MAX_FILES = 32


@dataclass(frozen=True)
class Outcome:
    members: list[Findings]
    scores: Scores | None
    """None when a question is left, and so nothing was written."""

    @property
    def likeliest_flags(self) -> list[str]:
        """The flags that would answer every question as the best trial does."""
        return [
            as_flag(setting, finding.value, member.path if len(self.members) > 1 else None)
            for member in self.members
            for setting, finding in member.questions.items()
        ]


class _QuestionsLeft(Exception):
    """Leaves `new_bundle` without making the bundle."""


def import_models(
    files: Sequence[Path],
    data: Data,
    out: Path,
    given: Mapping[str, Sequence[str]],
    steps: tuple[Step, ...] = (),
    progress: Progress = silently,
) -> Outcome:
    """`given` holds the values of each flag as they were typed."""
    _require_distinct(files)
    if held := next((path for path in (*files, data.source) if path.resolve().is_relative_to(out.resolve())), None):
        raise InputError(f"{out} would be replaced, and {held} with it. Give another --out.")
    flags = read_flags(given, files, data.grades)
    try:
        # Entered first, so that a wrong --out is refused before the slow work.
        with new_bundle(out) as folder:
            survey = take_survey(data, progress)
            samples = [read_picture(path) for path in data.paths[:: len(data.paths) // 8]]
            upright = any(picture.shape[0] > picture.shape[1] for picture in samples)
            probe = Views(read_slab(data.paths[0]), steps)
            sources = [
                open_source(file, own, data.grades, probe, upright) for file, own in zip(files, flags, strict=True)
            ]
            slabs = (Views(read_slab(path), steps) for path in progress(data.paths, "Trying settings"))
            answers = zip(*([source.answers(views) for source in sources] for views in slabs), strict=True)
            members = [
                find_settings(source, np.stack(rows, axis=1), survey, own)
                for source, rows, own in zip(sources, answers, flags, strict=True)
            ]
            if any(member.questions for member in members):
                raise _QuestionsLeft
            return Outcome(members, assemble(folder, sources, members, steps, data.paths, survey, progress))
    except _QuestionsLeft:
        return Outcome(members, None)


def _require_distinct(files: Sequence[Path]) -> None:
    if len(files) > MAX_FILES:
        raise InputError(f"A bundle has at most {MAX_FILES} members, and {len(files)} files were given. Give fewer.")
    named: dict[str, Path] = {}
    for file in files:
        if (name := member_file(file).casefold()) in named:
            raise InputError(
                f"{named[name]} and {file} would be members of the same name. Rename one, or leave it out."
            )
        named[name] = file
