"""A server's TLS certificate."""

import ssl
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from cryptography import x509

from artunmasked.serving.errors import ServeError


@dataclass(frozen=True, repr=False)
class Certificate:
    """A chain and its key, as they were read: the files may be renewed while Triton is restarted with these."""

    chain: bytes
    key: bytes
    name: str  # one that it is valid for, by which the supervisor calls Triton
    expires: datetime
    context: ssl.SSLContext

    @classmethod
    def read(cls, chain: Path | str, key: Path | str) -> "Certificate":
        """Read two PEM files, or raise `ServeError`."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            pems = Path(chain).read_bytes(), Path(key).read_bytes()
            context.load_cert_chain(chain, key, password="")  # or OpenSSL would ask for one
            leaf = x509.load_pem_x509_certificate(pems[0])
            names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            name, *_ = names.get_values_for_type(x509.DNSName) or map(str, names.get_values_for_type(x509.IPAddress))
        except (OSError, ValueError, x509.ExtensionNotFound) as error:
            raise ServeError(
                f"cannot use {chain} and {key} for TLS ({error}): "
                "give a PEM certificate with subject alternative names, and its key without a password"
            ) from error
        start, end = leaf.not_valid_before_utc, leaf.not_valid_after_utc
        if not start <= datetime.now(timezone.utc) <= end:
            raise ServeError(f"the certificate {chain} is valid only from {start:%F} to {end:%F}: renew it")
        return cls(*pems, name.replace("*", "any"), end, context)
