"""The server's three ports, one after the other: gRPC, metrics and HTTP."""

import contextlib
import os
import socket

from artunmasked.serving.errors import ServeError
from artunmasked_client.protocol import HTTP_OFFSET

HOST = "127.0.0.1"
_HIGHEST = 65535 - HTTP_OFFSET


def check_ports(port: int) -> None:
    """Raise `ServeError` unless a server could listen on this port and the next two."""
    if not 1 <= port <= _HIGHEST:
        raise ServeError(f"the port must be from 1 to {_HIGHEST}, not {port}")
    for number, purpose in ((port, "gRPC"), (port + 1, "metrics"), (port + HTTP_OFFSET, "HTTP")):
        try:
            socket.create_server((HOST, number)).close()
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise ServeError(f"cannot use port {number} for {purpose} ({cause}): choose another --port") from error


def free_port() -> int:
    """Return a port that is free, as the next two are."""
    while True:
        with socket.create_server((HOST, 0)) as probe:
            port: int = probe.getsockname()[1]
        with contextlib.suppress(ServeError):
            check_ports(port)
            return port
