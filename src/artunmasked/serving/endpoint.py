"""Where a server listens, and whom it lets in."""

import ipaddress
from dataclasses import dataclass

from artunmasked.serving.certificate import Certificate
from artunmasked.serving.errors import ServeError
from artunmasked.serving.tokens import Tokens
from artunmasked_client.addresses import READ_VARIABLE, Address, Credentials


@dataclass(frozen=True)
class Endpoint:
    """gRPC is on `port`, and metrics and HTTP on the next two. One cannot be made that is open to other machines."""

    host: ipaddress.IPv4Address | ipaddress.IPv6Address
    port: int
    tokens: Tokens
    certificate: Certificate | None = None

    def __post_init__(self) -> None:
        if not self.host.is_loopback and self.tokens.read is None:
            raise ServeError(
                f"other machines can reach {self.host}, so it needs a token: "
                f"set {READ_VARIABLE}, for instance to the output of `openssl rand -hex 32`"
            )

    @property
    def bracketed(self) -> str:
        """The host, as it stands before a port."""
        return f"[{self.host}]" if self.host.version == 6 else str(self.host)

    @property
    def address(self) -> Address:
        """Where this machine reaches the server."""
        host = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(self.bracketed, self.bracketed)
        return Address(host, self.port, tls=self.certificate is not None)

    @property
    def credentials(self) -> Credentials:
        """What the supervisor calls Triton with. It trusts the server's own certificate, whoever issued that."""
        if self.certificate is None:
            return Credentials(self.tokens.read or "")
        return Credentials(self.tokens.read or "", self.certificate.chain, self.certificate.name)

    def url(self, offset: int) -> str:
        return f"{'https' if self.certificate else 'http'}://{self.address.host}:{self.port + offset}"


def read_host(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Names are refused, since what one resolves to may change after it was found to be loopback."""
    try:
        return ipaddress.ip_address("127.0.0.1" if text.lower() == "localhost" else text.strip("[]"))
    except ValueError as error:
        raise ServeError(f"{text!r} is not an IP address: give one of this machine's, or 0.0.0.0 for all") from error
