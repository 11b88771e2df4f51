"""Run `station` in this process, through its real entry point."""

import contextlib
import io
import json
import sys
from dataclasses import dataclass
from unittest import mock

from station.cli.app import main


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


class Captured(io.StringIO):
    def reconfigure(self, **_):
        """Text in memory has no encoding."""


def station(*arguments):
    status = 0
    with (
        mock.patch.object(sys, "argv", ["station", *map(str, arguments)]),
        contextlib.redirect_stdout(Captured()) as out,
        contextlib.redirect_stderr(Captured()) as err,
    ):
        try:
            main()
        except SystemExit as end:
            status = end.code
    return Ran(status, out.getvalue(), err.getvalue())
