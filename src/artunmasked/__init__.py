"""Screen art uploads for AI generation, copies and imitations."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from artunmasked.screener import Screener, load_encoder

__all__ = ["Screener", "load_encoder"]


def __getattr__(name: str) -> Any:
    # Imported on demand: the command line's help and the client need none of the runtime.
    if name in __all__:
        from artunmasked import screener

        return getattr(screener, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
