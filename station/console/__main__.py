"""The console's process. The line gives it the configuration as a line of JSON, and hears its beat."""

import gc
import os
import sys
import threading

from station.config import Config
from station.console.jobs import end_with_parent
from station.errors import InputError

BEAT_S = 2


async def _beat() -> None:
    os.write(1, b"\0")


def main() -> None:
    config = Config.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=end_with_parent, daemon=True).start()
    # Only now, so that a console whose line has gone ends without finishing these imports.
    from station.console.server import listen, make_server

    try:
        server, listener = make_server(config), listen(config.console)
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    # The server's own loop calls it, so it stops when that freezes.
    server.config.callback_notify, server.config.timeout_notify = _beat, BEAT_S
    gc.freeze()
    server.run([listener])


if __name__ == "__main__":
    main()
