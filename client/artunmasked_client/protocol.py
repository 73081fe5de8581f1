"""What the client and the served models agree on: the tensors' names, and how an error crosses gRPC."""

import re

from artunmasked_client.errors import ArtUnmaskedError, RequestError
from artunmasked_client.inquiries import Role
from artunmasked_client.results import Failure

DEFAULT_PORT = 8001
HTTP_OFFSET = 2  # the HTTP API's port is this far above gRPC's
KEY_HEADER = "triton-grpc-protocol-key"  # Triton chooses all but the last word
MODEL = "screen"
IMAGE = "IMAGE"
UPLOADER = "UPLOADER"
SOURCE = "SOURCE"
HEAT_MAPS = "HEAT_MAPS"
SHORTLIST = "SHORTLIST"
LICENSED = "LICENSED"
BACKGROUND = "BACKGROUND"
RESULT = "RESULT"

STYLE_MODEL, STYLE = "style", "STYLE"
ATTRIBUTE_MODEL, STYLES = "attribute", "STYLES"
# A set's styles must come from one encoder, and during an upgrade replicas differ. So these calls keep to one.
SET_MODELS = (STYLE_MODEL, ATTRIBUTE_MODEL)

COMPARE_MODEL, QUESTION = "compare", "QUESTION"
FILES: dict[Role, str] = {"upload": IMAGE, "reference": "REFERENCE", "near_miss": "NEAR_MISS"}

DESCRIBE_MODEL = "describe"

BAD_REQUEST = RequestError.code

# A status message travels in a header, and gRPC drops a call whose headers pass 8 KB. Escaping can triple a byte.
_MAX_MESSAGE_BYTES = 2000
_FAILURE = re.compile(r"artunmasked\.(\w+): (.*)", re.DOTALL)


def status_message(error: ArtUnmaskedError) -> str:
    """Write an error as a gRPC status message that keeps its code."""
    text = f"artunmasked.{error.code}: {error}"
    return text.encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")


def failure_in(message: str) -> Failure | None:
    """Read back what `status_message` wrote, whatever Triton has put in front of it."""
    found = _FAILURE.search(message)
    return Failure(code=found[1], message=found[2]) if found else None
