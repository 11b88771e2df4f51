"""What `station model` prints for people."""

from collections.abc import Sequence
from datetime import UTC, datetime

from rich import box
from rich.table import Column, Table
from rich.text import Text

from station.cli.output import out
from station.control.models import Change, Result, ShadowReport, Standing, Verdict

_SHOWN = 20


def local_time(time: float) -> datetime:
    return datetime.fromtimestamp(round(time, 3), UTC).astimezone()


def print_verdict(verdict: Verdict, conclusion: str) -> None:
    for finding in verdict.findings:
        out.print(f"{'ok' if finding.ok else 'FAILED':6}  {finding.check:7}  {finding.words}", soft_wrap=True)
    out.print(conclusion, soft_wrap=True)


def print_result(result: Result) -> None:
    product, model = f"Product {result.product}", _named(result.model)
    runs = "now runs" if result.running else "will, when the station starts, run"
    stays = f"{product} stays with {_named(result.previous)}." if result.previous else "Nothing has changed."
    overridden = " Your override is on record." if result.verdict.faults else ""
    begins = "" if result.running else ", once the station runs"
    conclusion = {
        "live": f"{product} {runs} {model}.{overridden}",
        "unchanged": f"{product} has {model} already.",
        "shadowing": f"{product} has {model} in shadow{begins}. For the report, give this command without the bundle.",
        "waiting": f"Not all of the model is there. {stays}",
        "refused": f"The model was refused. {stays}",
    }
    print_verdict(result.verdict, conclusion[result.outcome])


def print_standing(standing: Standing) -> None:
    product = f"Product {standing.product}"
    if standing.model or not standing.folder:
        lines = [f"{product} {'runs' if standing.live else 'will run'} {_named(standing.model)}."]
    else:
        lines = [f"{product} will start with the configured model."]
    if standing.folder:
        lines.append(f"Its files: {standing.folder}")
    if standing.can_roll_back:
        lines.append(f"A rollback goes to {_named(standing.previous)}.")
    if standing.shadow:
        lines.append(f"In shadow: {_named(standing.shadow.model)}, since {_when(standing.shadow.since)}.")
    if standing.trouble:
        lines.append(f"{'Waiting' if standing.trouble.waiting else 'Refused'}: {standing.trouble.reason}")
    out.print("\n  ".join(lines), soft_wrap=True)


def print_history(history: Sequence[Change]) -> None:
    for change in history:
        model = change.model[:12] if change.model else "collecting" if change.outcome == "live" else "-"
        cells = f"{_when(change.time)}  product {change.product}  {model:12}  {change.outcome:9}"
        source = f" from {change.source}" if change.source and change.how != "promote" else ""
        out.print(f"{cells}  {change.how} by {change.by}{source}", soft_wrap=True)
        for remark in filter(None, (change.reason, *(f"Overridden: {words}" for words in change.overridden))):
            out.print(f"    {remark}", soft_wrap=True)


def print_report(report: ShadowReport, active: bool) -> None:
    state = "has been" if active else "was"
    lines = [f"Model {report.model[:12]} {state} in shadow on product {report.product} from {_when(report.since)}."]
    if report.problem:
        lines.append(report.problem)
    if report.agreement is None:
        lines.append("No slab was compared.")
    else:
        lines.append(f"Same lane for {report.agreed} of {report.compared} slabs ({report.agreement:.1%}).")
        if report.skipped:
            lines.append(f"{report.skipped} more were skipped for want of spare time.")
        for name, ms in (("Running model", report.running_ms), ("Candidate, in spare time", report.candidate_ms)):
            if ms.p50 is not None:
                lines.append(f"{name}: p50 {ms.p50} ms, p99 {ms.p99} ms.")
    out.print("\n".join(lines), soft_wrap=True)
    if report.differences:
        table = Table("time", Column("slab", justify="right"), "running", "candidate", box=box.SIMPLE_HEAD)
        for slab in report.differences[-_SHOWN:]:
            running = _lane(slab.running, slab.running_confidence, slab.running_reason)
            candidate = _lane(slab.candidate, slab.candidate_confidence, slab.candidate_reason)
            table.add_row(_when(slab.time), str(slab.slab), running, candidate)
        out.print(table)
        if len(report.differences) > _SHOWN:
            out.print(f"These are the latest. --json lists {len(report.differences)}.")


def _lane(grade: str | None, confidence: float, reason: str) -> Text:
    return Text(f"{grade} ({confidence:.2f})" if grade else f"manual ({reason.partition(':')[0]})")


def _named(model: str | None) -> str:
    return f"model {model[:12]}" if model else "no model (collecting mode)"


def _when(time: float) -> str:
    return f"{local_time(time):%Y-%m-%d %H:%M:%S}"
