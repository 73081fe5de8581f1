"""Where things that can be made again are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """Return `ARTUNMASKED_CACHE`, or else our folder in the user's cache. It may not exist yet."""
    return Path(os.environ.get("ARTUNMASKED_CACHE") or user_cache_path("artunmasked")).absolute()
