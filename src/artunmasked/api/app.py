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
    for router in (screening.reads, evidence.reads, works.reads, works.writes, cases.reads, cases.writes):
        app.include_router(router, prefix=PREFIX)
    components = app.openapi()["components"]  # which FastAPI keeps
    components["schemas"] |= schemas()
    components["securitySchemes"] = _SCHEMES
    return app


async def ready(backing: Backed) -> Response:
    """Succeed if the models are loaded. This needs no token."""
    if not await backing.triton.ready():
        raise UnreachableError("the models do not answer")
    return answer(True)
