"""The gRPC client of ArtUnmasked, and the result types that it shares with in-process screening."""

import importlib
from typing import TYPE_CHECKING

from artunmasked_client.attributions import Attribution, Example, RankedArtist, Skipped, Tag
from artunmasked_client.comparisons import Comparison, Dossier, Origin
from artunmasked_client.errors import (
    AccessError,
    ArtUnmaskedError,
    BusyError,
    ConflictError,
    DeadlineError,
    ForbiddenError,
    ImageError,
    NotFoundError,
    RequestError,
    ServerError,
    UnreachableError,
)
from artunmasked_client.inquiries import GalleryWork
from artunmasked_client.request_ids import request_id
from artunmasked_client.results import (
    AiAssessment,
    Declaration,
    Failure,
    GlobalCosines,
    HeatMap,
    Match,
    Overlap,
    PatchCosines,
    Result,
    Versions,
)
from artunmasked_client.uploads import Upload
from artunmasked_client.works import Clearance, Enrolment, Page, Removal, Work

if TYPE_CHECKING:
    from artunmasked_client.clients import AsyncClient, Client
    from artunmasked_client.remote_cases import RemoteCases
    from artunmasked_client.remote_gallery import RemoteGallery
else:
    _LAZY = {
        "AsyncClient": "clients",
        "Client": "clients",
        "RemoteCases": "remote_cases",
        "RemoteGallery": "remote_gallery",
    }

    def __getattr__(name: str) -> object:
        # Most importers want the types alone, and should not pay for loading gRPC.
        if name in _LAZY:
            return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "AccessError",
    "AiAssessment",
    "ArtUnmaskedError",
    "AsyncClient",
    "Attribution",
    "BusyError",
    "Clearance",
    "Client",
    "Comparison",
    "ConflictError",
    "DeadlineError",
    "Declaration",
    "Dossier",
    "Enrolment",
    "Example",
    "Failure",
    "ForbiddenError",
    "GalleryWork",
    "GlobalCosines",
    "HeatMap",
    "ImageError",
    "Match",
    "NotFoundError",
    "Origin",
    "Overlap",
    "Page",
    "PatchCosines",
    "RankedArtist",
    "RemoteCases",
    "RemoteGallery",
    "Removal",
    "RequestError",
    "Result",
    "ServerError",
    "Skipped",
    "Tag",
    "UnreachableError",
    "Upload",
    "Versions",
    "Work",
    "request_id",
]
