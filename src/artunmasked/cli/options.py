"""Options and arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from artunmasked.devices import Device

BundleOption = Annotated[
    Path | None,
    typer.Option(
        "--bundle",
        metavar="DIR",
        envvar="ARTUNMASKED_BUNDLE",
        help="The models to use. By default, those in your cache, which are built on first use.",
    ),
]
PolicyOption = Annotated[
    Path | None,
    typer.Option("--policy", metavar="FILE", help="Thresholds from `calibrate`, or `published` for the paper's rules."),
]
DeviceOption = Annotated[
    Device, typer.Option("--device", help="Where to compute. If cuda cannot be used, that is an error.")
]
EngineOption = Annotated[
    str, typer.Option("--engine", metavar="NAME", help="What runs the networks. `auto` chooses for this device.")
]
CaptionsOption = Annotated[
    str | None,
    typer.Option("--captions", metavar="MODEL", help="Also compare captions by this BLIP model: a hub name or folder."),
]
ReportOption = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Also write the evidence as one page.")
]
ServerOption = Annotated[
    str | None, typer.Option("--server", metavar="HOST:PORT", help="Screen on a server, with its gallery and models.")
]
GalleryOption = Annotated[
    str | None, typer.Option("--gallery", metavar="GALLERY", help="Also match against this gallery's works.")
]
GalleryArgument = Annotated[str, typer.Argument(metavar="GALLERY", help="A folder, or a postgresql:// URL.")]
PathsArgument = Annotated[
    list[Path] | None, typer.Argument(metavar="PATH", help="Image files, or folders to search for them.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print a line of JSON for each, in place of the table.")]
UploaderOption = Annotated[
    str | None, typer.Option(metavar="ARTIST", help="Who uploaded the files. Their own works set no verdict.")
]
LicensedOption = Annotated[
    list[str] | None, typer.Option(metavar="ARTIST", help="Their works set no verdict either. Repeat for each.")
]
RetryOption = Annotated[
    bool, typer.Option("--retry-failed", help="Keep the rows in --out, and screen again only those that failed.")
]
YieldOption = Annotated[
    bool, typer.Option("--yield/--no-yield", help="With --server and --out, give way to the server's live traffic.")
]


def _rate(given: str | float) -> float:
    text = str(given)  # a default comes here too
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = 0
    if not 1e-12 <= rate < 1:
        raise typer.BadParameter(f"write a share between 0 and 1, such as 0.001 or 0.1%, not {text}")
    return rate


def rate_option(text: str) -> Any:
    return typer.Option(metavar="RATE", parser=_rate, help=f"{text}, such as 0.001 or 0.1%.")


def paths_option(text: str) -> Any:
    return typer.Option(metavar="PATH...", help=text)
