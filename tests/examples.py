"""Results for tests that need one and do not care how it was reached."""

from datetime import datetime, timezone

from artunmasked_client.results import Match, Overlap, PatchCosines


def a_match(**fields):
    evidence = {
        "enrolled": datetime(2026, 1, 1, tzinfo=timezone.utc),
        "transform": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        "overlap": Overlap(upload=1, reference=1),
        "patches": PatchCosines(minimum=0.8, maximum=1, mean=0.9),
    }
    return Match(**evidence | fields)
