"""The `station` command."""

import signal
import sys

import typer

from station.cli import (
    backup,
    data,
    data_check,
    demo,
    drill,
    importing,
    learn,
    line,
    log,
    model,
    optimise,
    plc,
    retrain,
    setup,
    study,
    user,
)

app = typer.Typer(
    help="Grades marble slabs on a conveyor and tells the sorter's PLC.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(demo.commands)
app.add_typer(setup.commands)
app.add_typer(line.commands)
app.add_typer(log.commands)
app.add_typer(drill.commands)
app.add_typer(learn.commands)
app.add_typer(retrain.commands)
app.add_typer(study.commands)
data.commands.add_typer(data_check.commands)
app.add_typer(data.commands, name="data")
model.commands.add_typer(importing.commands)
model.commands.add_typer(optimise.commands)
app.add_typer(model.commands, name="model")
app.add_typer(user.commands, name="user")
app.add_typer(plc.commands, name="plc")
app.add_typer(setup.camera, name="camera")
app.add_typer(backup.commands)


def main() -> None:
    # Names come in any script, whatever the locale of a service or a script is.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # A script that starts a command in the background leaves it deaf to SIGINT. Either signal lets it tidy up.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="station")
    except Exception as error:
        # Imported late, because it brings pydantic and `--help` should not wait for that.
        from station.errors import InputError

        if not isinstance(error, InputError):
            raise
        print(error, file=sys.stderr)
        sys.exit(2)
