"""Open whatever the command line's options say is to screen: a server, or the models in this process."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from artunmasked.cli import terminal
from artunmasked.cli.errors import UsageError
from artunmasked.devices import Device
from artunmasked.locations import for_child

if TYPE_CHECKING:
    from artunmasked import Screener
    from artunmasked.evidence.semantic import Captioner
    from artunmasked_client import Client


@dataclass(frozen=True, kw_only=True)
class Backend:
    """The options that say where to screen. Making one only checks that they agree, so do that first."""

    gallery: str | None = None
    server: str | None = None
    bundle: Path | None = None
    policy: Path | None = None
    device: Device = "cpu"
    engine: str = "auto"
    captions: str | None = None
    background: bool = False

    def __post_init__(self) -> None:
        if self.server is not None and self.gallery is not None:
            raise UsageError("give --gallery or --server, not both: a server uses the gallery that it was started with")
        if self.server is not None and self.policy is not None:
            raise UsageError("a server uses the policy that it was started with: give --policy to `artunmasked serve`")
        if self.server is not None and (self.device, self.engine) != ("cpu", "auto"):
            raise UsageError(
                "a server computes as it was started to: give --device and --engine to `artunmasked serve`"
            )
        if self.server is not None and self.captions is not None:
            raise UsageError("captions are made in this process: give --gallery in place of --server")

    @property
    def has_gallery(self) -> bool:
        return self.gallery is not None or self.server is not None

    def judges(self) -> list[object]:
        """Return the options that decide verdicts. A server may move, so its address is not among them."""
        places = (self.gallery, self.bundle if self.server is None else None, self.policy)
        return [self.server is None, *(str(for_child(place)[0]) for place in places)]

    def check_gallery(self) -> None:
        from artunmasked.gallery import Gallery

        if self.gallery is not None:
            with Gallery.open(self.gallery) as opened:
                if opened.count() == 0:
                    terminal.note(f"The gallery {opened.database.name} is empty, so nothing will match.")

    def open(self) -> "Screener | Client":
        """Return a context manager with the calls that both have."""
        if self.server is not None:
            from artunmasked_client import Client

            return Client(self.server, background=self.background)

        self.check_gallery()  # now, since the bundle may take minutes to build
        from artunmasked import Screener

        captioner = load_captioner(self.captions)
        return Screener(
            self.gallery, self.bundle, policy=self.policy, engine=self.engine, device=self.device, captioner=captioner
        )


def load_captioner(model: str | None) -> "Captioner | None":
    if model is None:
        return None
    from artunmasked_export.captions import Blip

    return Blip(model)
