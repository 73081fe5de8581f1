"""A server's cases, over its HTTP API."""

from collections.abc import Iterator

from artunmasked_client.cases import CasePage, CaseRecord, Decision, Recorded
from artunmasked_client.inquiries import Inquiry, Reference
from artunmasked_client.rest import Fields, Remote, segment
from artunmasked_client.uploads import Image, Upload


class RemoteCases(Remote):
    """Opens, decides and erases cases in a server's store. Threads may share one."""

    def open(
        self, upload: Image | Upload, reference: Reference | None = None, *, near_miss: Image | Upload | None = None
    ) -> Recorded:
        """Have the server make a dossier and keep it: on a pair or, with no reference, on the upload's origin."""
        inquiry = Inquiry.of("dossier", upload, reference, near_miss)
        question = inquiry.question
        files: Fields = {role: (question.names[role] or role, data) for role, data in inquiry.files.items()}
        form: Fields = {**files, "work": question.work, "uploader": question.uploader, "licensed": question.licensed}
        return self._rest.call("POST", "/cases", Recorded, form=form)

    def decide(self, case: str, decision: Decision) -> Recorded:
        """Record a decision. While no reviewer says `derived`, the upload is cleared of an enrolled reference."""
        return self._rest.call("POST", f"/cases/{segment(case)}/decisions", Recorded, json=decision)

    def erase(self, case: str) -> Recorded:
        """Delete a case's images, page and decisions for good."""
        return self._rest.call("DELETE", f"/cases/{segment(case)}", Recorded)

    def get(self, case: str) -> CaseRecord:
        return self._rest.call("GET", f"/cases/{segment(case)}", CaseRecord)

    def page(self, case: str) -> bytes:
        """Return the dossier, as a self-contained HTML file."""
        return self._rest.call("GET", f"/cases/{segment(case)}/dossier", bytes)

    def cases(self) -> Iterator[CaseRecord]:
        """Yield the cases that are not erased, oldest first."""
        after: int | None = 0
        while after is not None:
            page = self._rest.call("GET", "/cases", CasePage, query={"after": str(after)})
            yield from page.cases
            after = page.next
