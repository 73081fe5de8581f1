"""Show results to a person, a row at a time. Names come last, so that no width depends on rows still to come."""

from artunmasked.cli.terminal import coloured, emit, printable
from artunmasked_client import AiAssessment, Declaration, Match, Result

_COLOURS = {"copy": "red", "imitation": "red", "ai_generated": "magenta", "uncertain": "yellow", "real": "green"}
_STANDARDS = {"c2pa": "a C2PA manifest", "iptc": "IPTC metadata", "parameters": "saved parameters"}
_DECLARES = {
    "generated": "generated",
    "edit": "edited with AI",
    "generated_or_edit": "generated or edited with AI",
    "ingredient": "partly generated",
    "capture": "captured by a camera or scanner",
    "other": "no use of AI stated",
}
_SIGNATURES = {"unsigned": "unsigned", "valid": "signed", "intact": "signed, with faults"}
_VERDICT_WIDTH = 14
_AI_WIDTH = 16


class ResultsTable:
    """One row for each upload, with its matches, its declarations or its error below."""

    def __init__(self) -> None:
        self._headed = False

    def write(self, result: Result) -> None:
        if not self._headed:
            emit(f"{'VERDICT':{_VERDICT_WIDTH}}{'AI':{_AI_WIDTH}}FILE")
            self._headed = True
        verdict = coloured(f"{result.verdict:{_VERDICT_WIDTH}}", _COLOURS.get(result.verdict))
        ai = _assessment(result.ai) if result.ai else "-"
        emit(f"{verdict}{ai:{_AI_WIDTH}}{printable(result.source)}")
        for detail in _details(result):
            emit(f"{'':{_VERDICT_WIDTH + _AI_WIDTH}}  {printable(detail)}")


def _assessment(ai: AiAssessment) -> str:
    # Beside a label that it did not decide, the probability would mislead.
    return f"{ai.label} (metadata)" if ai.basis == "metadata" else f"{ai.probability:.2f} {ai.label}"


def _declaration(each: Declaration) -> str:
    if each.signature == "invalid":
        return f"{_STANDARDS[each.standard]} is invalid, and was ignored"
    signer = f"; signer not verified: {each.claimed_signer}" if each.claimed_signer else ""
    tool = f" from {each.tool}" if each.tool else ""
    return f"{_STANDARDS[each.standard]}{tool}: {_DECLARES[each.declares]} ({_SIGNATURES[each.signature]}{signer})"


def match_line(match: Match) -> str:
    excuses = {"own work": match.own, "licensed": match.licensed, "cleared": match.cleared}
    notes = ", ".join([f"{match.score:.2f}", *(excuse for excuse, holds in excuses.items() if holds)])
    return f"{match.relation} of {match.work} by {match.artist} ({notes})"


def _details(result: Result) -> list[str]:
    details = list(map(match_line, result.matches))
    if result.ai:
        details += map(_declaration, result.ai.provenance)
    if result.ai and result.ai.reason:
        details.append(result.ai.reason)
    if result.error:
        details.append(result.error.message)
    return details
