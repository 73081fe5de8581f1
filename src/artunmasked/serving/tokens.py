"""Who may call a server: one token to read, and another to write."""

import hmac
import os
import re
from dataclasses import dataclass, field
from typing import Literal

from artunmasked.serving.errors import ServeError
from artunmasked_client import AccessError, ForbiddenError
from artunmasked_client.addresses import READ_VARIABLE

Access = Literal["read", "write"]

WRITE_VARIABLE = "ARTUNMASKED_WRITE_TOKEN"
_SHORTEST = 16
_TOKEN = re.compile(rf"[A-Za-z0-9._~+/=-]{{{_SHORTEST},}}")  # what RFC 6750 lets a header carry


@dataclass(frozen=True)
class Tokens:
    """Without `read`, anyone may read. Without `write`, nobody may write. The write token also reads."""

    read: str | None = field(default=None, repr=False)
    write: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name, token in ((READ_VARIABLE, self.read), (WRITE_VARIABLE, self.write)):
            if token is not None and not _TOKEN.fullmatch(token):
                raise ServeError(
                    f"{name} must be at least {_SHORTEST} letters, digits or any of ._~+/=-: "
                    "`openssl rand -hex 32` makes such a token"
                )
        if self.read is not None and self.read == self.write:
            raise ServeError(f"{READ_VARIABLE} and {WRITE_VARIABLE} are the same, so every reader could write")

    @classmethod
    def from_environment(cls) -> "Tokens":
        """A variable that is set but empty is refused: a secret that failed to load must not open the server."""
        read, write = (os.environ.get(name) for name in (READ_VARIABLE, WRITE_VARIABLE))
        return cls(read and read.strip(), write and write.strip())

    def check(self, authorization: str | None, needed: Access) -> None:
        """Raise `AccessError` unless the value of an `Authorization` header allows a call."""
        scheme, _, offered = (authorization or "").strip().partition(" ")
        offered = offered.strip() if scheme.lower() == "bearer" else ""
        reads, writes = (_same(offered, token) for token in (self.read, self.write))
        if writes or (needed == "read" and (reads or self.read is None)):
            return
        if needed == "write" and self.write is None:
            raise ForbiddenError(f"this server takes no changes: start it with {WRITE_VARIABLE} set")
        if reads:
            raise ForbiddenError("this call needs the write token, and was given the read token")
        fault = "the token is wrong" if offered else "no token was given"
        raise AccessError(f"{fault}: send the {needed} token as `Authorization: Bearer TOKEN`")


def _same(offered: str, token: str | None) -> bool:
    return token is not None and hmac.compare_digest(offered.encode(errors="replace"), token.encode())
