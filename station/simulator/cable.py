"""A loopback relay between the station and the simulated PLC, which can spoil the PLC's Modbus TCP replies."""

import socket
import socketserver
import threading
import time
from contextlib import suppress

SLOW_S = 0.04
# Half as long again as the station's time-out.
LATE_S = 0.3
# About every tenth of a second, at the default poll.
EVERY = 20
_HEADER = 7
_BUSY = 6


class Cable(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, plc_port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.port = self.server_address[1]
        self.plc_port = plc_port
        self.fault = ""
        self._replies = 0
        threading.Thread(target=self.serve_forever, args=(0.05,), name="cable", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def spoil(self, reply: bytes) -> bytes:
        self._replies += 1
        if self.fault == "slow":
            time.sleep(SLOW_S)
        if self._replies % EVERY:
            return reply
        if self.fault == "late":
            time.sleep(LATE_S)
        if self.fault == "cut short":
            return reply[: len(reply) // 2]
        if self.fault == "exception":
            return reply[:4] + bytes([0, 3, reply[_HEADER - 1], reply[_HEADER] | 0x80, _BUSY])
        return reply


class _Relay(socketserver.BaseRequestHandler):
    server: Cable

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.plc_port), timeout=5) as plc:
            while request := self.request.recv(1024):
                if self.server.fault == "pulled":
                    continue
                plc.sendall(request)
                if not (reply := plc.recv(1024)):
                    return
                self.request.sendall(self.server.spoil(reply))
