"""RFC 3161 timestamps. An authority is sent a hash of an entry, and nothing else."""

import hashlib
import http.client
import urllib.request
from datetime import datetime
from pathlib import Path

from cryptography import x509
from rfc3161_client import (
    PKIStatus,
    TimestampRequestBuilder,
    VerificationError,
    Verifier,
    VerifierBuilder,
    decode_timestamp_response,
)

from artunmasked.evidence.cases.errors import TimestampError

_TIMEOUT_SECONDS = 30
_MAX_BYTES = 2**20


def check_address(authority: str) -> None:
    if not authority.startswith(("http://", "https://")):
        raise TimestampError(f"a timestamp authority is an http or https URL, not {authority}")


def request(authority: str, message: bytes) -> bytes:
    """Return an authority's response for a message. Its signature is left to `check`, which takes the roots."""
    check_address(authority)
    query = TimestampRequestBuilder().data(message).build()
    try:
        post = urllib.request.Request(authority, query.as_bytes(), {"Content-Type": "application/timestamp-query"})
        with urllib.request.urlopen(post, timeout=_TIMEOUT_SECONDS) as answer:
            data: bytes = answer.read(_MAX_BYTES)
        response = decode_timestamp_response(data)
        if response.status != PKIStatus.GRANTED:
            raise ValueError("it refused")
        stamp = response.tst_info
        if (stamp.nonce, stamp.message_imprint.message) != (query.nonce, hashlib.sha512(message).digest()):
            raise ValueError("it answered another request")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise TimestampError(f"{authority} gave no timestamp ({error})") from error
    return data


def trusting(roots: Path) -> Verifier:
    """Return the verifier that trusts the certificates in a PEM file."""
    try:
        return VerifierBuilder(roots=x509.load_pem_x509_certificates(roots.read_bytes())).build()
    except (OSError, ValueError) as error:
        raise TimestampError(f"cannot read certificates in PEM from {roots}: {error}") from error


def check(response: bytes, message: bytes, verifier: Verifier) -> datetime:
    """Return when a trusted authority saw the message."""
    try:
        decoded = decode_timestamp_response(response)
        verifier.verify_message(decoded, message)
        return decoded.tst_info.gen_time
    except (VerificationError, ValueError) as error:
        raise TimestampError(f"its timestamp does not hold ({error})") from error
