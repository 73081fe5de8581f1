"""The server's three ports, one after the other: gRPC, metrics and HTTP."""

import contextlib
import os
import socket

from artunmasked.serving.errors import ServeError
from artunmasked_client.protocol import HTTP_OFFSET

HOST = "127.0.0.1"
METRICS_OFFSET = 1
_HIGHEST = 65535 - HTTP_OFFSET


def listen(host: str, port: int, purpose: str) -> socket.socket:
    """Return a listening socket, or raise `ServeError`."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")  # as gRPC does
    except (OSError, ValueError) as error:
        cause = os.strerror(error.errno or 0) if isinstance(error, OSError) else error
        raise ServeError(
            f"cannot use port {port} of {host} for {purpose} ({cause}): choose another --port or --host"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an answer's body waits 40 ms behind its head
    return listener


def check_ports(port: int, host: str = HOST) -> None:
    """Raise `ServeError` unless a server could listen on this port and the next two."""
    if not 1 <= port <= _HIGHEST:
        raise ServeError(f"the port must be from 1 to {_HIGHEST}, not {port}")
    for offset, purpose in ((0, "gRPC"), (METRICS_OFFSET, "metrics"), (HTTP_OFFSET, "HTTP")):
        listen(host, port + offset, purpose).close()


def free_port(*, beside: int = 0) -> int:
    """Return a port that is free, as the next two are, and is none of those of a server at the port `beside`."""
    while True:
        with socket.create_server((HOST, 0)) as probe:
            port: int = probe.getsockname()[1]
        with contextlib.suppress(ServeError):
            check_ports(port)
            if abs(port - beside) > HTTP_OFFSET:
                return port
