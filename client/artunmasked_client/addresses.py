"""Where servers are, and what a client needs to be let in and to trust them."""

import hashlib
import ipaddress
import os
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from artunmasked_client.errors import AccessError, UnreachableError
from artunmasked_client.protocol import DEFAULT_PORT

TOKEN_VARIABLE, CA_VARIABLE = "ARTUNMASKED_TOKEN", "ARTUNMASKED_CA"
READ_VARIABLE = "ARTUNMASKED_READ_TOKEN"
TLS_PREFIX = "tls://"

Addresses = str | Sequence[str]
CaFile = str | os.PathLike[str]

_ADDRESS = re.compile(rf"(?P<tls>{TLS_PREFIX})?(?P<host>\[[^\]]+\]|[^:/\s]+)(?::(?P<port>[0-9]{{1,5}}))?")


@dataclass(frozen=True)
class Address:
    """One server's gRPC port. An IPv6 host keeps its brackets."""

    host: str
    port: int
    tls: bool

    @classmethod
    def read(cls, text: str, *, tls: bool = False) -> "Address":
        """Read `HOST:PORT` or a host alone, with or without `tls://`."""
        parts = _ADDRESS.fullmatch(text)
        if parts is None or int(parts["port"] or 0) > 65535:
            raise UnreachableError(f"{text!r} is not a server's address: give HOST:PORT or {TLS_PREFIX}HOST:PORT")
        return cls(parts["host"], int(parts["port"] or DEFAULT_PORT), tls or bool(parts["tls"]))

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def is_this_machine(self) -> bool:
        try:
            address = ipaddress.ip_address(self.host.strip("[]"))
        except ValueError:
            return self.host.lower().rstrip(".").rpartition(".")[2] == "localhost"
        return address.is_loopback or address.is_unspecified


def each_of(addresses: Addresses) -> list[str]:
    """Return each replica's address once, from a list or from text with commas."""
    parts = addresses.split(",") if isinstance(addresses, str) else addresses
    return list(dict.fromkeys(filter(None, map(str.strip, parts)))) or [""]  # which `Address.read` explains


@dataclass(frozen=True, repr=False)
class Credentials:
    """A token, and the PEM certificates to trust in place of the usual ones. Having those turns TLS on."""

    token: str = ""
    roots: bytes | None = None
    server_name: str | None = None  # what the server's certificate calls it, if the address does not

    @classmethod
    def find(cls, token: str | None = None, ca: CaFile | None = None) -> "Credentials":
        """What is not given comes from the environment."""
        token = (os.environ.get(TOKEN_VARIABLE, "") if token is None else token).strip()
        if not (token.isascii() and token.isprintable()):
            raise AccessError("the token has characters that no token has")
        if not (ca := os.environ.get(CA_VARIABLE) if ca is None else ca):
            return cls(token)
        try:
            ssl.create_default_context(cafile=ca)
            return cls(token, Path(ca).read_bytes())
        except OSError as error:
            raise AccessError(f"cannot read PEM certificates from {os.fspath(ca)}: {error.strerror}") from error


def grpc_key(token: str) -> str:
    """Return what stands for a token over gRPC. Triton takes it on its command line, where a token must not be."""
    return hashlib.sha256(token.encode()).hexdigest()
