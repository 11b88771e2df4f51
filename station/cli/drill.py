"""`station drill`: faults injected into the real service on the simulated line."""

from dataclasses import asdict
from typing import Annotated

import typer

from station.cli.demo import BudgetMs, Images, Model, Rate, simulated_line
from station.cli.output import Json, err, out, print_json

commands = typer.Typer()

_ROW = "{:<24}{:>6}{:>8}{:>10}{:>11}  {:<17}{}"


@commands.command()
def drill(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Drills, or the first word of their names.")
    ] = None,
    model: Model = None,
    images: Images = None,
    rate: Rate = 240,
    budget_ms: BudgetMs = 250,
    only_list: Annotated[bool, typer.Option("--list", help="Name the drills, and run none.")] = False,
    json: Json = False,
) -> None:
    """Inject each fault into the simulated line. No real camera, PLC or disk is touched."""
    from station.errors import InputError
    from station.simulator.drilling import run_drill
    from station.simulator.drills import DRILLS

    for name in names or ():
        if not any(each.name.startswith(name) for each in DRILLS):
            raise InputError(f"There is no drill called {name}. `station drill --list` names them.")
    chosen = [each for each in DRILLS if each.name.startswith(tuple(names or [""]))]
    if only_list:
        print_json([each.name for each in chosen]) if json else out.print("\n".join(each.name for each in chosen))
        return
    setup = simulated_line(model, images, rate, budget_ms)
    table = err if json else out
    table.print(_ROW.format("drill", "slabs", "manual", "mixed up", "recovered", "alarms", "verdict"), soft_wrap=True)
    verdicts = []
    for each in chosen:
        verdicts.append(verdict := run_drill(each, setup))
        recovered = "never" if verdict.recover_s is None else f"{verdict.recover_s:.2f} s"
        words = "ok" if verdict.ok else f"FAILED: {'; '.join(verdict.failures) or f'over {verdict.limit_s:g} s'}"
        alarms = " ".join(map(str, verdict.alarms)) or "-"
        row = _ROW.format(verdict.name, verdict.slabs, verdict.manual, verdict.mixed_up, recovered, alarms, words)
        table.print(row, soft_wrap=True, style=None if verdict.ok else "red")
    totals = {name: sum(getattr(verdict, name) for verdict in verdicts) for name in ("slabs", "manual", "mixed_up")}
    passed = sum(verdict.ok for verdict in verdicts)
    table.print(f"{passed} of {len(verdicts)} drills passed: {totals['slabs']} slabs, {totals['mixed_up']} mixed up.")
    if json:
        drills = [asdict(verdict) | {"ok": verdict.ok} for verdict in verdicts]
        print_json(totals | {"ok": passed == len(verdicts), "drills": drills})
    if passed < len(verdicts):
        raise typer.Exit(1)
