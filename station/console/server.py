"""The web server around the console."""

import socket
import ssl

import uvicorn

from station.config import Config, ConsoleSettings
from station.console.app import make_app
from station.errors import InputError

MOST_CONNECTIONS = 300


def listen(settings: ConsoleSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port or 0), family=family)
    except (OSError, TypeError) as error:
        raise InputError(
            f"The console cannot listen on {settings.host}, port {settings.port}: {error}. "
            "Check `host` and `port` under [console]."
        ) from None
    # Connections inherit it. Otherwise a reply's body waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def make_server(config: Config) -> uvicorn.Server:
    settings = config.console
    options = uvicorn.Config(
        make_app(config),
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=1,
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
    )
    try:
        options.load()
    except (ssl.SSLError, OSError) as error:
        raise InputError(
            f"The console cannot use {settings.tls_certificate} with {settings.tls_key}: {error}. "
            "Give a PEM certificate and its key, without a passphrase, that the station's user may read."
        ) from None
    return uvicorn.Server(options)
