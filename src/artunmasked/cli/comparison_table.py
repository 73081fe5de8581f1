"""Show a comparison, or an upload's origin, in a terminal."""

import textwrap
from collections.abc import Iterator

from artunmasked.cli.terminal import printable
from artunmasked_client import Comparison, Origin

_WIDTH, _INDENT = 100, 14


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    reference, (low, high) = comparison.reference, comparison.interval
    by = f", by {reference.artist}" if reference.artist else ""
    yield printable(f"{comparison.upload.source} and {reference.source}{by}")
    yield from _row("Score", f"{comparison.score:.4f} (95% interval {low:.4f} to {high:.4f})")
    yield from _row("Band", comparison.band.replace("_", " "))
    yield from _row("Advice", comparison.disposition.replace("_", " "))
    yield from _row("Channels", ", ".join(f"{name} {value:+.2f}" for name, value in comparison.channels.items()))
    yield from _row("Why", comparison.rationale)
    for caution in comparison.cautions:
        yield from _row("Caution", caution.message)


def origin_lines(origin: Origin) -> Iterator[str]:
    ai = origin.ai
    yield printable(origin.upload.source)
    yield from _row("Label", f"{ai.label}: {ai.reason}" if ai.reason else f"{ai.label}, from its {ai.basis}")
    yield from _row("Probability", f"{ai.probability:.4f}")
    yield from _row("Tiles", ", ".join(f"{score:.4f}" for score in origin.tile_scores))
    for one in ai.provenance:
        yield from _row("Metadata", f"{one.standard}, {one.signature}: {one.declares} {one.tool or ''}")


def _row(heading: str, text: str) -> list[str]:
    first = f"  {heading}".ljust(_INDENT)
    return textwrap.wrap(printable(text), _WIDTH, initial_indent=first, subsequent_indent=" " * _INDENT)
