"""Check a file's C2PA manifests, without the network."""

import io
import os
import sys
from functools import cache
from importlib.metadata import distribution

import msgspec

from artunmasked.provenance.history import Store, breaks, trace
from artunmasked.provenance.vocabulary import short
from artunmasked_client.results import Declaration, Signature

# Unless it is given a full path, c2pa looks for its native library in the working directory, which may hold uploads.
_LIBRARY = {"win32": "c2pa_c.dll", "darwin": "libc2pa_c.dylib"}.get(sys.platform, "libc2pa_c.so")
os.environ.setdefault("C2PA_LIBRARY_NAME", str(distribution("c2pa-python").locate_file(f"c2pa/libs/{_LIBRARY}")))

import c2pa  # noqa: E402

_SETTINGS = {
    "verify": {"remote_manifest_fetch": False, "ocsp_fetch": False},
    "core": {
        "allowed_network_hosts": [],
        "decode_identity_assertions": False,  # these look up their issuers, whatever hosts are allowed
        "max_decompressed_manifest_size_in_mb": 0,  # compression would hide boxes from the limits below
    },
}
# The library hashes a manifest again for each reference to it, so its work can grow as boxes times bytes.
_BOX = b"jumd"
_MAX_BOXES = 1000  # a generator writes about ten
_MAX_BOXES_TIMES_BYTES = 2 * 10**9

_UNREADABLE = Declaration(standard="c2pa", declares="other", signature="invalid")


def declaration(data: bytes) -> Declaration | None:
    """Return what a file's manifests declare, and how well they are signed."""
    if data.count(_BOX) > min(_MAX_BOXES, _MAX_BOXES_TIMES_BYTES // len(data)):
        return _UNREADABLE
    try:
        with c2pa.Reader(io.BytesIO(data), context=_context()) as reader:
            store = msgspec.json.decode(reader.json(), type=Store)
        declares, tool = trace(store)
        signer = store.manifests[store.active_manifest].signature_info.issuer
    except c2pa.C2paError.ManifestNotFound:
        return None
    except (c2pa.C2paError, msgspec.DecodeError, LookupError, TypeError, RecursionError):
        return _UNREADABLE
    return Declaration(
        standard="c2pa", declares=declares, tool=short(tool), signature=_signature(store), claimed_signer=short(signer)
    )


@cache
def _context() -> c2pa.Context:
    return c2pa.Context.from_dict(_SETTINGS)


def _signature(store: Store) -> Signature:
    passed = {status.code for status in store.validation_results.active_manifest.success}
    bound = passed & {"assertion.dataHash.match", "assertion.boxesHash.match", "assertion.bmffHash.match"}
    if not bound or "claimSignature.validated" not in passed or breaks(store.validation_status):
        return "invalid"
    return "intact" if store.validation_state == "Invalid" else "valid"
