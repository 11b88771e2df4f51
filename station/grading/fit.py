"""Whether a bundle suits a product, and is all of one piece."""

import zipfile
import zlib
from collections.abc import Sequence

import numpy as np

from station.config import Product
from station.errors import InputError
from station.grading.bundle import LEARNED, MANIFEST, Bundle
from station.grading.member import Member


def check_fit(bundle: Bundle, number: int, product: Product) -> None:
    if set(bundle.grades) != set(product.lanes):
        raise InputError(
            f"{bundle.folder} has the grades {', '.join(bundle.grades)}, but the lanes of product {number} are for "
            f"{', '.join(product.lanes)}. Make the names the same, or use this product's own model."
        )
    if (product.min_members or 0) > (members := len(bundle.manifest.members)):
        raise InputError(f"{bundle.folder} has {members} members, so lower min_members of product {number}.")


def mixed_runs(bundle: Bundle, members: Sequence[Member]) -> str | None:
    """Say so if its files were made by different training runs, as they are in the middle of a slow copy."""
    runs = {MANIFEST: bundle.manifest.run}
    runs |= {entry.file: member.training_run for entry, member in zip(bundle.manifest.members, members, strict=True)}
    if LEARNED in bundle.digests:
        runs[LEARNED] = _learned_run(bundle)
    files: dict[str, list[str]] = {}
    for file, run in runs.items():
        if run:
            files.setdefault(run, []).append(file)
    if len(files) < 2:
        return None
    parts = "; ".join(f"{', '.join(files[run])} from run {run[:40]}" for run in sorted(files, reverse=True))
    return (
        f"{bundle.folder} holds only part of a training run: {parts}. "
        "Copy the rest, or use `station model install --yes` to run them together."
    )


def _learned_run(bundle: Bundle) -> str | None:
    """None if the file is damaged, which the grader reports."""
    try:
        with bundle.open(LEARNED) as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as learned:
            return str(learned["run"])
    except EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error:
        return None
