"""Show results to a person, a row at a time. Names come last, so that no width depends on rows still to come."""

from artunmasked.cli.terminal import coloured, emit, printable
from artunmasked_client import Result

_COLOURS = {"copy": "red", "imitation": "red", "ai_generated": "magenta", "uncertain": "yellow", "real": "green"}
_VERDICT_WIDTH = 14
_AI_WIDTH = 16


class ResultsTable:
    """One row for each upload, with its matches or its error below."""

    def __init__(self) -> None:
        self._headed = False

    def write(self, result: Result) -> None:
        if not self._headed:
            emit(f"{'VERDICT':{_VERDICT_WIDTH}}{'AI':{_AI_WIDTH}}FILE")
            self._headed = True
        verdict = coloured(f"{result.verdict:{_VERDICT_WIDTH}}", _COLOURS.get(result.verdict))
        ai = f"{result.ai.probability:.2f} {result.ai.label}" if result.ai else "-"
        emit(f"{verdict}{ai:{_AI_WIDTH}}{printable(result.source)}")
        for detail in _details(result):
            emit(f"{'':{_VERDICT_WIDTH + _AI_WIDTH}}  {printable(detail)}")


def _details(result: Result) -> list[str]:
    details = [
        f"{match.relation} of {match.work} by {match.artist} ({match.score:.2f}{', own work' if match.own else ''})"
        for match in result.matches
    ]
    if result.ai and result.ai.reason:
        details.append(result.ai.reason)
    if result.error:
        details.append(result.error.message)
    return details
