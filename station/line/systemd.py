"""Tells systemd how the service is."""

import os
import socket
from contextlib import suppress


def notify(*lines: str) -> None:
    """Does nothing outside systemd."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            message = "\n".join(" ".join(line.split()) for line in lines).encode(errors="replace")
            sender.sendto(message, socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
