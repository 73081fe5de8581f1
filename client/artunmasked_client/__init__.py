"""The gRPC client of ArtUnmasked, and the result types that it shares with in-process screening."""

from artunmasked_client.errors import ArtUnmaskedError, ImageError
from artunmasked_client.results import AiAssessment, Failure, Match, Result, Versions
from artunmasked_client.uploads import Upload

__all__ = ["AiAssessment", "ArtUnmaskedError", "Failure", "ImageError", "Match", "Result", "Upload", "Versions"]
