"""Make a finished bundle quicker: INT8 for each member that gains by it, as long as the grades hold."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from station.config import CUT
from station.errors import InputError
from station.grading.bundle import LEARNED, MAX_FILE_BYTES, Bundle, load_bundle
from station.grading.decision import Decision, Policy
from station.grading.grader import Grader
from station.grading.graphs import is_quantised, take_bytes
from station.grading.manifest import MemberEntry
from station.grading.member import Network
from station.grading.onnx_file import parse_onnx
from station.grading.runtime import Cancel
from station.imaging.prepare import Views
from station.imaging.slab_files import read_slab
from station.learning.data import Data
from station.learning.destination import new_bundle
from station.learning.evaluate import labels_for
from station.learning.faithfulness import Agreement, compare, shift_of
from station.learning.integers import in_integers
from station.learning.progress import Progress, silently
from station.learning.quantise import MIN_SPEED_UP, least_ms
from station.learning.trunks import stamped
from station.learning.vetting.intake import copy_bundle
from station.learning.writing import new_run, write_manifest

CALIBRATED_ON = 16
FEWEST_CHECKED = 20


@dataclass(frozen=True)
class Choice:
    """What became of one member. Times are of the processor, over all its cores."""

    member: str
    int8: bool
    why: str
    ms_before: float | None = None
    ms_int8: float | None = None


@dataclass(frozen=True)
class Outcome:
    members: list[Choice]
    agreement: Agreement | None
    """Of the bundle that was written or, if none was, of the last that was tried."""

    @property
    def ok(self) -> bool:
        return any(choice.int8 for choice in self.members)


@dataclass(frozen=True)
class _Rewritten:
    entry: MemberEntry
    model: bytes


class _NoGain(Exception):
    """Leaves `new_bundle` without making the bundle."""


def optimise(source: Path, data: Data, out: Path, progress: Progress = silently) -> Outcome:
    bundle = load_bundle(source)
    for held in (source, data.source):
        if held.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{out} would be replaced, and {held} with it. Give another --out.")
    if out.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{out} is inside the model {source}. Give another --out.")
    labels = labels_for(bundle.grades, data)
    if len(labels) < CALIBRATED_ON + FEWEST_CHECKED:
        raise InputError(
            f"{data.source} has {len(labels)} pictures. Give at least {CALIBRATED_ON + FEWEST_CHECKED}: "
            f"{CALIBRATED_ON} to calibrate on, and the rest, better 100 or more, to check the result."
        )
    # Spread over the grades.
    sampled = np.argsort(labels, kind="stable")[np.linspace(0, len(labels) - 1, CALIBRATED_ON).astype(np.intp)]
    others = np.setdiff1d(np.arange(len(labels)), sampled)
    samples = [Views(read_slab(data.paths[slab]), bundle.manifest.steps) for slab in sampled]
    before = Grader(bundle, "cpu")
    before.warm()

    choices: dict[str, Choice] = {}
    quicker: dict[str, _Rewritten] = {}
    agreement = None
    try:
        with new_bundle(out) as folder:
            for entry in progress(bundle.manifest.members, "Trying INT8"):
                choices[entry.name], rewritten = _try(bundle, entry, samples)
                if rewritten:
                    quicker[entry.name] = rewritten
            if not quicker:
                raise _NoGain
            _write(bundle, quicker, folder)
            after = Grader(load_bundle(folder), "cpu")
            paths = progress([data.paths[slab] for slab in others], "Checking on the other pictures")
            exact, rough = zip(*(_grade(path, before, after) for path in paths), strict=True)
            while (agreement := compare(exact, rough, quicker, labels[others])).fault:
                worst = max(quicker, key=partial(shift_of, exact, rough))
                choices[worst] = replace(choices[worst], int8=False, why=f"with it in INT8, {agreement.fault}")
                del quicker[worst]
                if not quicker:
                    raise _NoGain
                _write(bundle, quicker, folder)
    except _NoGain:
        pass
    return Outcome(list(choices.values()), agreement)


def _try(bundle: Bundle, entry: MemberEntry, samples: Sequence[Views]) -> tuple[Choice, _Rewritten | None]:
    path = bundle.folder / entry.file
    model = parse_onnx(original := bundle.read(entry.file), path)
    if is_quantised(model):
        return Choice(entry.name, False, "it is in INT8 already"), None
    if not any(node.op_type == "Conv" for node in model.graph.node):
        return Choice(entry.name, False, "it has no convolutions"), None
    try:
        fed = take_bytes(model, entry)
        network = Network(data := model.SerializeToString(), path)
        rewritten = _Rewritten(fed, in_integers(data, (network.batch_of(views, fed) for views in samples)))
        rivals = ((Network(original, path), entry), (Network(rewritten.model, path), fed))
        slow, quick = least_ms([partial(one.run, samples[0], how, one.outputs, Cancel()) for one, how in rivals])
    except Exception as error:  # A graph made elsewhere can hold anything, and the runtime's errors share no base.
        return Choice(entry.name, False, f"its graph cannot be quantised: {' '.join(str(error).split())[:200]}"), None
    if slow < MIN_SPEED_UP * quick:
        return Choice(entry.name, False, "INT8 is not clearly quicker on this CPU", slow, quick), None
    return Choice(entry.name, True, "quicker, and the grades hold", slow, quick), rewritten


def _grade(path: Path, *graders: Grader) -> list[Decision]:
    picture = read_slab(path)
    decisions = [grader.grade(picture, Policy(min_confidence=0), CUT) for grader in graders]
    if fault := next((decision.fault for decision in decisions if decision.fault), None):
        raise InputError(f"No bundle was written. On {path}, {fault}. Keep the model as it is.")
    return decisions


def _write(bundle: Bundle, quicker: Mapping[str, _Rewritten], folder: Path) -> None:
    """As a run of its own, so that a half-finished copy over the original is never taken for a model."""
    shutil.rmtree(folder)
    copy_bundle(bundle, folder, MAX_FILE_BYTES * len(bundle.digests))
    run = new_run()
    learned = {"format": np.array(bundle.manifest.format)}
    if LEARNED in bundle.digests:
        with bundle.open(LEARNED) as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as stored:
            learned = dict(stored)
    np.savez_compressed(folder / LEARNED, allow_pickle=False, **learned | {"run": np.array(run)})
    members = [quicker.get(one.name) or _Rewritten(one, bundle.read(one.file)) for one in bundle.manifest.members]
    for member in members:
        path = folder / member.entry.file
        path.write_bytes(stamped(parse_onnx(member.model, path), run))
    changes = {"run": run, "optimised_from": bundle.hash, "members": tuple(member.entry for member in members)}
    write_manifest(folder, bundle.manifest.model_copy(update=changes))
