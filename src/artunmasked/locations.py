"""Where a gallery is: in a folder, or in the PostgreSQL database that a URL names."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

Location = str | os.PathLike[str]

_URL = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
# Up to the last @, since people leave those in a password unescaped. What begins as a port and a path is no password.
_BEFORE_HOST = re.compile(r"(://[^:/@?]*):(?![0-9]+(?:/[^?@]*)?\?\w+=)(.*)@")
_IN_QUERY = re.compile(r"(?<=[?&])password=([^&]*)&?")


def is_url(location: Location) -> bool:
    return isinstance(location, str) and _URL.match(location) is not None


def split_password(url: str) -> tuple[str, str | None]:
    """Return a URL without its password, which is then safe to show, and the password."""
    password = None
    if found := _IN_QUERY.search(url):
        url, password = _IN_QUERY.sub("", url).rstrip("?&"), found[1]
    if found := _BEFORE_HOST.search(url):
        url, password = _BEFORE_HOST.sub(r"\1@", url), found[2]
    return url, password and unquote(password)


def shown(location: Location) -> str:
    """Return what messages call a location."""
    return split_password(str(location))[0] if is_url(location) else os.fspath(location)


def folder_of(location: Location | None) -> Path | None:
    """Return the folder, if the location is one."""
    return None if location is None or is_url(location) else Path(location)


def for_child(location: Location | None) -> tuple[Path | str | None, dict[str, str]]:
    """Return the location as another process is to be told it, and what that process needs in its environment.

    Others can read a command line, and any caller a Triton model's configuration, so the password is kept out of them.
    """
    if location is None or not is_url(location):
        return None if location is None else Path(location).absolute(), {}
    url, password = split_password(str(location))
    return url, {"PGPASSWORD": password} if password else {}
