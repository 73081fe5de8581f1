"""A result as one row of a table, for CSV and Parquet."""

from artunmasked_client import Result

COLUMNS: dict[str, type] = {
    **dict.fromkeys(("source", "verdict", "ai_label"), str),
    "ai_probability": float,
    **dict.fromkeys(("ai_basis", "work", "artist", "relation"), str),
    "score": float,
    **dict.fromkeys(("own", "licensed", "cleared"), bool),
    "matches": int,
    **dict.fromkeys(("error_code", "error_message", "sha256", "bundle", "policy"), str),
    "gallery": int,
}


def cells(result: Result) -> dict[str, object]:
    """Return the cells that apply to a result."""
    row: dict[str, object] = {"source": result.source, "verdict": result.verdict, "sha256": result.sha256}
    if result.ai:
        row |= {"ai_label": result.ai.label, "ai_probability": result.ai.probability, "ai_basis": result.ai.basis}
    if result.matches:
        best = max(result.matches, key=lambda match: match.flagged)  # the one that set the verdict, if any did
        row |= {name: getattr(best, name) for name in ("work", "artist", "relation", "score")}
        row |= {name: getattr(best, name) for name in ("own", "licensed", "cleared")}
    if result.error:
        row |= {"error_code": result.error.code, "error_message": result.error.message}
    else:
        row |= {"matches": len(result.matches)}
    if versions := result.versions:
        row |= {"bundle": versions.bundle, "policy": versions.policy, "gallery": versions.gallery}
    return row
