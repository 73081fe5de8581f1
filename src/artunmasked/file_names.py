"""Names for files that are made from users' text."""

import re


def slug(name: str) -> str:
    """Return a name that is safe on any system. Different names may give the same one."""
    return re.sub("[^a-z0-9]+", "-", name.lower())[-60:].strip("-") or "unnamed"
