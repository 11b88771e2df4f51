"""The Unix socket through which commands and the console reach the line: one line of JSON each way."""

import json
import os
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError, validate_call

from station.errors import InputError, explain

SOCKET = "control.sock"
MAX_REQUEST_BYTES = 65536
MOST_CALLERS = 32
# A caller that takes longer than this to speak or to listen is dropped.
PATIENCE_S = 2.0


class NotRunningError(InputError):
    pass


def ask(state_dir: Path, command: str, wait_s: float = 5.0, **arguments: Any) -> Any:
    """Have the running station carry out a command. What it refuses is an InputError."""
    try:
        with _address(state_dir) as address, socket.socket(socket.AF_UNIX) as channel:
            channel.settimeout(wait_s)
            channel.connect(address)
            channel.sendall(json.dumps([command, arguments]).encode() + b"\n")
            with channel.makefile("rb") as replies:
                reply = json.loads(replies.readline())
    except PermissionError:
        raise InputError(
            f"You may not use {state_dir / SOCKET}. Run this as the station's user, or with sudo."
        ) from None
    except FileNotFoundError, ConnectionRefusedError:
        raise NotRunningError(f"No station is running on {state_dir}. Start it, or check state_dir.") from None
    except OSError, ValueError:
        raise NotRunningError(f"The station on {state_dir} does not answer. Look at its log.") from None
    if "error" in reply:
        raise InputError(reply["error"])
    return reply["result"]


class Listener(socketserver.ThreadingUnixStreamServer):
    """Serves each command in a thread of its own, with its arguments checked against its annotations.

    Only whoever holds the state folder may make one. It raises OSError if the disk does not let it.
    """

    daemon_threads = True
    request_queue_size = MOST_CALLERS

    def __init__(self, state_dir: Path, commands: Mapping[str, Callable[..., Any]]) -> None:
        self.commands = {name: validate_call(command) for name, command in commands.items()}
        self._path = state_dir / SOCKET
        self._places = threading.BoundedSemaphore(MOST_CALLERS)
        self._path.unlink(missing_ok=True)
        with _address(state_dir) as address:
            super().__init__(address, _Call)

    def server_activate(self) -> None:
        self._path.chmod(0o660)
        super().server_activate()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._places.release()

    def server_close(self) -> None:
        super().server_close()
        with suppress(OSError):
            self._path.unlink()


class _Call(socketserver.StreamRequestHandler):
    server: Listener
    timeout = PATIENCE_S

    def handle(self) -> None:
        with suppress(OSError):
            reply = self._reply(self.rfile.readline(MAX_REQUEST_BYTES))
            self.wfile.write(json.dumps(reply).encode() + b"\n")

    def _reply(self, request: bytes) -> dict[str, Any]:
        try:
            name, given = json.loads(request)
            command, arguments = self.server.commands[name], dict(given)
        except ValueError, TypeError, KeyError, RecursionError:
            return {
                "error": "The station does not know this request, or it is over 64 kB. Restart it after an upgrade."
            }
        try:
            return {"result": command(**arguments)}
        except ValidationError as error:
            return {"error": f"The station refused the request:\n{explain(error)}"}
        except InputError as error:
            return {"error": str(error)}


@contextmanager
def _address(state_dir: Path) -> Iterator[str]:
    """A socket's path may have only 107 bytes, so name the folder by a descriptor."""
    folder = os.open(state_dir, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)
