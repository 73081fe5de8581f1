"""What the routes' requests have in common."""

from typing import Annotated, Any

from fastapi import Form, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from artunmasked_client import Upload
from artunmasked_client.uploads import MAX_ARTISTS
from artunmasked_client.works import MAX_NAME_BYTES

Name = Annotated[str, Field(max_length=MAX_NAME_BYTES)]
MULTIPART: Any = Form(media_type="multipart/form-data")


class Fields(BaseModel):
    """A misspelt field is refused: passing over `uploader` would accuse artists of copying themselves."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class UploaderFields(Fields):
    uploader: Name | None = None
    """The uploading artist, whose own works raise no flag."""
    licensed: list[Name] = Field([], max_length=MAX_ARTISTS)
    """Artists who have licensed the uploader. Their works raise no flag. Repeat the field for each."""


def upload_of(file: UploadFile, **options: Any) -> Upload:
    """Return a form's file, which is in memory. Always bytes: `Upload` would take text for a path to read."""
    return Upload(file.file.read(), **{"source": (file.filename or "")[:MAX_NAME_BYTES], **options})
