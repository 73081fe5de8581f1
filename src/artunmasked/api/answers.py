"""Answers and failures as JSON, and their part of the OpenAPI document."""

from typing import Any

import msgspec
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from artunmasked_client import ArtUnmaskedError, Failure, ImageError
from artunmasked_client.rest import Refusal

_STATUSES = {
    **{"bad_request": 400, "unnamed": 400, "unauthorised": 401, "forbidden": 403, "not_found": 404},
    **{"method_not_allowed": 405, "timeout": 408, "conflict": 409, "too_large": 413},
    **{"case": 400, "unknown_case": 404},
    **{"busy": 503, "unreachable": 503, "deadline": 504},
}
_BAD_IMAGE = 422
_MEANINGS: dict[int | str, str] = {
    400: "The request is malformed",
    401: "The token is missing or wrong",
    403: "The token does not allow this",
    404: "There is no such thing",
    409: "This contradicts what is stored",
    413: "The request is too large",
    422: "An image cannot be used",
    503: "Try again after a pause",
    "default": "Another failure",
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_MAX_MESSAGE = 2000  # characters; a message may quote what the caller sent
_REFERENCE = "#/components/schemas/{name}"

_described: list[Any] = []


def answer(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def answers(kind: Any, *statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe a route that answers with a `kind`, or fails as any route may."""
    good: dict[int | str, dict[str, Any]] = {status: {"content": _content(kind)} for status in statuses or [200]}
    bad = {status: {"description": text, "content": _content(Refusal)} for status, text in _MEANINGS.items()}
    return good | bad


def schemas() -> dict[str, Any]:
    """Return the schemas that `answers` has referred to. FastAPI cannot describe msgspec's types itself."""
    return msgspec.json.schema_components(_described, ref_template=_REFERENCE)[1]


async def refuse(_: Request, error: Exception) -> Response:
    """Answer for any error."""
    code, message = _explain(error)
    status = _STATUSES.get(code, _BAD_IMAGE if isinstance(error, ImageError) else 500)
    failure = Failure(code=code, message=message[:_MAX_MESSAGE].encode(errors="backslashreplace").decode())
    response = answer(Refusal(error=failure), status)
    response.headers.update({**_HEADERS.get(status, {}), **(getattr(error, "headers", None) or {})})
    return response


def _explain(error: Exception) -> tuple[str, str]:
    if isinstance(error, ArtUnmaskedError):
        return error.code, str(error)
    if isinstance(error, RequestValidationError):
        return "bad_request", "; ".join(map(_fault, error.errors()))
    if isinstance(error, HTTPException):
        code = next((code for code, status in _STATUSES.items() if status == error.status_code), "bad_request")
        return code, f"{error.detail.rstrip('.')}: /openapi.json describes the API"
    return ArtUnmaskedError.code, f"the server failed with {type(error).__name__}: see its log"


def _fault(fault: dict[str, Any]) -> str:
    place, *names = fault["loc"]
    name = next((name for name in names if isinstance(name, str)), place)
    if "Expected UploadFile" in fault["msg"]:
        return f"`{name}` must be a file: send it in multipart/form-data, with a file name"
    return f"`{name}`: {fault['msg']}"


def _content(kind: Any) -> dict[str, Any]:
    _described.append(kind)
    [schema], _ = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    return {"application/json": {"schema": schema}}
