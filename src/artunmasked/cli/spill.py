"""Collections that may have millions of members, and so are kept in a temporary file once they outgrow 2 MB."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator


class SpilledSet:
    """A set of strings, which iterates in sorted order."""

    def __init__(self, members: Iterable[str] = ()) -> None:
        self._store = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._store.close)
        self._store.execute("CREATE TABLE members (member BLOB PRIMARY KEY) WITHOUT ROWID")
        self.update(members)

    def update(self, members: Iterable[str]) -> None:
        self._store.executemany("INSERT OR IGNORE INTO members VALUES (?)", map(_stored, members))

    def __contains__(self, member: str) -> bool:
        return bool(self._store.execute("SELECT 1 FROM members WHERE member = ?", _stored(member)).fetchone())

    def __iter__(self) -> Iterator[str]:
        for (member,) in self._store.execute("SELECT member FROM members ORDER BY member"):
            yield member.decode(errors="surrogatepass")


def _stored(member: str) -> tuple[bytes]:
    return (member.encode(errors="surrogatepass"),)  # UTF-8 sorts as its code points do
