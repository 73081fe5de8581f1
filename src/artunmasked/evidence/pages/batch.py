"""One page for a whole batch. Its rows are data, and the page draws a hundred at a time."""

import base64
import hashlib
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import NamedTuple, get_args

from artunmasked.evidence.pages.rendering import TEMPLATES, picture_uri
from artunmasked.intake import views
from artunmasked.intake.decode import decode
from artunmasked.runtime.rows import usable_cores
from artunmasked_client import ImageError, RequestError, Result, ServerError, Upload
from artunmasked_client.results import Verdict

THUMBNAILS = 10_000  # rows, at about 3 KB for each of their pictures
_SIDE, _QUALITY = 112, 60
_VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # the gravest first


class _Row(NamedTuple):
    """The script reads these by their places."""

    verdict: int
    source: str
    probability: float | None
    score: float | None
    work: str | None
    artist: str | None
    note: str


class BatchReport:
    """Keeps a few fields of each result, and reads the pictures only at the end, when the gravest are known."""

    def __init__(self, thumbnails: int = THUMBNAILS) -> None:
        self._thumbnails = thumbnails
        self._rows: list[_Row] = []
        self._files: list[tuple[Upload, str | None]] = []

    def add(self, upload: Upload, result: Result) -> None:
        ai, match = result.ai, max(result.matches, key=lambda one: one.flagged, default=None)
        notes = [
            result.error and result.error.message,
            ai and ai.reason,
            ai and ai.basis == "metadata" and "its metadata declares that it was generated",
            match and match.own and "the uploader's own work",
            match and match.licensed and "the artist has licensed the uploader",
            match and match.cleared and "a reviewer has cleared this pair",
            len(result.matches) > 1 and f"{len(result.matches)} works match",
        ]
        score, work, artist = (match.score, match.work, match.artist) if match else (None, None, None)
        note = "; ".join(each for each in notes if isinstance(each, str))
        self._rows.append(
            _Row(
                _VERDICTS.index(result.verdict),
                result.source,
                ai.probability if ai else None,
                score,
                work,
                artist,
                note,
            )
        )
        self._files.append((upload, result.sha256))

    def page(self, picture_of: Callable[[str], bytes]) -> str:
        """`picture_of` gives a gallery work's file, as `Screener.picture` does."""
        rows = self._rows
        order = sorted(
            range(len(rows)), key=lambda at: (rows[at].verdict, -(rows[at].score or rows[at].probability or 0))
        )
        screened = [at for at in order if self._files[at][1]]
        shown = screened[: self._thumbnails]
        works = list(dict.fromkeys(work for at in shown if (work := rows[at].work)))
        with ThreadPoolExecutor(usable_cores()) as pool:
            uploads = dict(zip(shown, pool.map(lambda at: _thumbnail(lambda: self._read(at)), shown), strict=True))
            matches = list(zip(works, pool.map(lambda work: _thumbnail(lambda: picture_of(work)), works), strict=True))
        script = (files(__package__) / "templates/batch.js").read_text(encoding="utf-8")
        return TEMPLATES.get_template("batch.html").render(
            data={"verdicts": _VERDICTS, "rows": [(*rows[at], uploads.get(at)) for at in order], "works": matches},
            counts=sorted(Counter(row.verdict for row in rows).items()),
            verdicts=_VERDICTS,
            total=len(rows),
            limit=self._thumbnails if len(shown) < len(screened) else None,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def _read(self, at: int) -> bytes:
        upload, sha256 = self._files[at]
        if hashlib.sha256(data := upload.read()).hexdigest() != sha256:
            raise ImageError("unreadable", "the file has changed since it was screened")
        return data


def _thumbnail(read: Callable[[], bytes]) -> str | None:
    """A picture that can no longer be had is left out: the verdicts are worth more than it."""
    try:
        return picture_uri(views.overview(decode(read()).pixels), _SIDE, _QUALITY)
    except (ImageError, RequestError, ServerError):
        return None
