"""Put the routes together."""

from importlib.metadata import version

from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from artunmasked.api import cases, evidence, screening, works
from artunmasked.api.answers import answer, answers, refuse, schemas
from artunmasked.api.backing import Backed, Backing
from artunmasked.api.gate import Hold
from artunmasked_client import ArtUnmaskedError, UnreachableError
from artunmasked_client.rest import PREFIX

_SCHEMES = {
    "read": {"type": "http", "scheme": "bearer", "description": "Either token; or none, if no read token is set"},
    "write": {"type": "http", "scheme": "bearer", "description": "The write token"},
}


def make_app(backing: Backing) -> FastAPI:
    app = FastAPI(
        title="ArtUnmasked",
        version=version("artunmasked"),
        docs_url=None,  # these pages run scripts from another site
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((ArtUnmaskedError, RequestValidationError, HTTPException, Exception), refuse),
    )
    app.state.backing, app.state.hold = backing, Hold()
    app.get(f"{PREFIX}/ready", responses=answers(bool))(ready)
    app.get(f"{PREFIX}/live", responses=answers(bool))(live)
    for router in (screening.reads, evidence.reads, works.reads, works.writes, cases.reads, cases.writes):
        app.include_router(router, prefix=PREFIX)
    components = app.openapi()["components"]  # which FastAPI keeps
    components["schemas"] |= schemas()
    components["securitySchemes"] = _SCHEMES
    return app


async def ready(backing: Backed) -> Response:
    """Succeed if uploads are being screened, and the server is not about to stop. This needs no token."""
    if (reason := backing.why_unready()) is not None or not await backing.triton.ready():
        raise UnreachableError(f"the server is not ready: {reason or 'the models do not answer'}")
    return answer(True)


async def live() -> Response:
    """Succeed for as long as the supervisor runs, which mends the rest itself. This needs no token."""
    return answer(True)
