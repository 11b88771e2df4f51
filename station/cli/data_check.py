"""`station data check`."""

from pathlib import Path
from typing import Annotated

import typer

from station.cli.learn import DataPath
from station.cli.output import Json, out, print_json
from station.cli.scores import show_progress

commands = typer.Typer()
_LISTED = 10


@commands.command()
def check(
    data: DataPath,
    page: Annotated[Path, typer.Option("--out", help="The page that shows the suspect pictures.")] = Path(
        "data-check.html"
    ),
    json: Json = False,
) -> None:
    """Find unreadable files, duplicates, look-alikes and doubtful labels. Fails if DATA cannot be trained on."""
    from station.errors import InputError
    from station.learning.check_report import as_values, name_of, render_check
    from station.learning.checking import check_data
    from station.learning.data import read_data
    from station.learning.scores import percent

    slabs = read_data(data)
    if page.is_dir() or not page.suffix:
        page /= "data-check.html"
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {page} is not a page. Give a folder, or a name that ends in .html.")
    with show_progress() as progress:
        findings = check_data(slabs, progress)
    try:
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(render_check(slabs, findings), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {page}: {error.strerror}. Give another --out.") from None

    def listed(what: str, items: list[str]) -> list[str]:
        more = [f"and {len(items) - _LISTED} more"] if len(items) > _LISTED else []
        return [f"{what}: {len(items) or 'none'}", *(f"  {item}" for item in items[:_LISTED] + more)]

    if json:
        print_json(as_values(slabs, findings) | {"page": str(page)})
    else:
        counts = ", ".join(f"{count} of {grade}" for grade, count in findings.counts.items())
        lines = [f"{len(slabs.slabs)} pictures in {findings.groups} groups of look-alikes: {counts}"]
        lines += listed("Unreadable", [reason for _, reason in findings.unreadable])
        for what, sets in (
            ("Duplicates", findings.duplicates),
            ("Photographed twice", findings.retakes),
            ("The same slab under two grades", findings.conflicts),
        ):
            lines += listed(what, [", ".join(f"{name_of(slabs, one)} ({one.grade})" for one in own) for own in sets])
        if findings.agreement is not None:
            lines += listed(
                f"The label check agrees with {percent(findings.agreement)} of the labels. It doubts",
                [
                    f"{name_of(slabs, one.slab)} ({one.slab.grade}) looks like {one.suggested}"
                    for one in findings.suspects
                ],
            )
        lines += filter(None, [findings.imbalance, *findings.faults, f"The pictures are shown in {page}."])
        out.print("\n".join(lines), soft_wrap=True)
    if findings.faults:
        raise typer.Exit(1)
