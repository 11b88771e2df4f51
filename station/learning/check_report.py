"""The findings about DATA as a page for the graders, and as plain values."""

import os
from collections.abc import Sequence
from typing import Any

from station.imaging.pictures import read_picture
from station.learning.checking import Findings
from station.learning.data import Data, Slab
from station.learning.pages.parts import Figure, render, thumbnail

# Pictures of each kind, which keeps the page to about 10 MB.
_MOST_SHOWN = 120


def name_of(data: Data, slab: Slab) -> str:
    """Its path from DATA's folder."""
    return os.path.relpath(slab.path, data.source if data.source.is_dir() else data.source.parent)


def as_values(data: Data, findings: Findings) -> dict[str, Any]:
    def one(slab: Slab) -> dict[str, str]:
        return {"path": name_of(data, slab), "grade": slab.grade}

    sets = ("duplicates", "retakes", "conflicts", "look_alikes")
    return {
        "ok": not findings.faults,
        "faults": findings.faults,
        "pictures": len(data.slabs),
        "grades": findings.counts,
        "imbalance": findings.imbalance,
        "groups": findings.groups,
        "unreadable": [one(slab) | {"reason": reason} for slab, reason in findings.unreadable],
        **{kind: [list(map(one, own)) for own in getattr(findings, kind)] for kind in sets},
        "agreement": findings.agreement,
        "suspects": [
            one(suspect.slab) | {"suggested": suspect.suggested, "confidence": round(suspect.confidence, 3)}
            for suspect in findings.suspects
        ],
    }


def render_check(data: Data, findings: Findings) -> str:
    def figure(slab: Slab, more: str = "") -> Figure:
        return Figure(thumbnail(read_picture(slab.path)), f"Labelled {slab.grade}{more}", name_of(data, slab))

    def galleries(sets: Sequence[Sequence[Slab]], each: int) -> list[list[Figure]]:
        # One of each grade first, so that a long set still shows its conflict.
        ordered = (
            sorted(own, key=lambda slab: [s.grade for s in own].index(slab.grade) != own.index(slab))
            for own in sets[: _MOST_SHOWN // each]
        )
        return [[figure(slab) for slab in own[:each]] for own in ordered]

    def listed(sets: Sequence[Sequence[Slab]]) -> list[list[str]]:
        return [[name_of(data, slab) for slab in own] for own in sets]

    return render(
        "check.html",
        source=data.source.resolve().name,
        pictures=len(data.slabs),
        findings=findings,
        conflicts=galleries(findings.conflicts, 3),
        suspects=[
            figure(suspect.slab, f", looks like {suspect.suggested} ({suspect.confidence:.0%} of the vote)")
            for suspect in findings.suspects[:_MOST_SHOWN]
        ],
        other_suspects=[
            (name_of(data, suspect.slab), suspect.slab.grade, suspect.suggested)
            for suspect in findings.suspects[_MOST_SHOWN:]
        ],
        largest=galleries(findings.look_alikes[:3], 3),
        lists={kind: listed(getattr(findings, kind)) for kind in ("conflicts", "duplicates", "retakes", "look_alikes")},
    )
