"""Let the decisions on a case say whether its pair is flagged again."""

from contextlib import suppress

from artunmasked.gallery import Gallery
from artunmasked_client import Clearance, NotFoundError
from artunmasked_client.cases import CaseRecord


def follow_decisions(record: CaseRecord, gallery: Gallery) -> None:
    """Clear the pair while no reviewer's label is `derived`, and withdraw that once one's is."""
    comparison = record.findings.comparison
    if comparison is None or comparison.reference.artist is None:
        return  # not about an enrolled work
    work = gallery.find(comparison.reference.source)
    if work is None or work.sha256 != comparison.reference.sha256:
        return  # the reviewers have not seen the image that has this id now
    clearance = Clearance(work=work.id, sha256=comparison.upload.sha256)
    with suppress(NotFoundError):
        if "derived" not in record.labels.values():
            gallery.clearances.add(clearance)
        else:
            gallery.clearances.withdraw(clearance)
