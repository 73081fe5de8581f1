"""`screen --portfolio`: each uploader's files are one set, whose nearest artists get a closer look."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from artunmasked.cli import terminal
from artunmasked.cli.attribution_table import conclusion
from artunmasked_client import Upload

if TYPE_CHECKING:
    from artunmasked import Screener
    from artunmasked_client import Client

_ENOUGH = 200  # of one uploader's files; each is read twice, and more would hardly move the shortlist


def find_shortlists(screener: "Screener | Client", uploads: Iterable[Upload]) -> dict[str | None, list[str]]:
    """Attribute each uploader's files, tell the user, and return the shortlists."""
    portfolios: dict[str | None, list[Upload]] = defaultdict(list)
    for upload in uploads:
        if len(portfolios[upload.uploader]) < _ENOUGH:
            portfolios[upload.uploader].append(upload)
    shortlists = {}
    with terminal.progress("Attributing", len(portfolios)) as advance:
        for uploader, portfolio in portfolios.items():
            attribution = screener.attribute(portfolio)  # what it skips, screening reports
            shortlists[uploader] = attribution.shortlist
            if attribution.images:
                terminal.note(f"{uploader}: {conclusion(attribution)}" if uploader else conclusion(attribution))
            advance(1)
    return shortlists
