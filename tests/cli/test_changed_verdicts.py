import pytest

from artunmasked.cli.changed_verdicts import ChangedVerdicts
from artunmasked.cli.errors import UsageError
from artunmasked.cli.terminal import json_line
from artunmasked_client import Result
from examples import a_match


def result(source, sha256, verdict, work=None):
    matches = [a_match(work=work, artist="ann", relation="copy", score=1, own=False)] if work else []
    return Result(source=source, sha256=sha256, verdict=verdict, matches=matches)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_paired_though_they_moved_or_failed(tmp_path, encoding):
    before = [result("a", "1", "real"), result("b", "2", "copy", "w1"), result("c", None, "error")]
    before += [result("d", "4", "real"), result("e", "5", "real"), result("f", "6", "real")]
    after = [result("moved/a", "1", "uncertain"), result("b", "2", "copy", "w2"), result("c", "3", "real")]
    after += [result("d", None, "error"), result("e", "5", "real"), result("f", "another", "ai_generated")]
    (tmp_path / "old").write_text("".join(json_line(each) + "\r\n\n" for each in before), encoding)
    earlier = ChangedVerdicts(tmp_path / "old")
    list(earlier.watching((None, each) for each in after))
    summary, *changes, unpaired = map(str.strip, earlier.lines())
    assert summary.endswith("4 of 5 verdicts changed.")
    assert changes == [
        "moved/a: real -> uncertain",
        "b: copy of w1 -> copy of w2",
        "c: error -> real",
        "d: real -> error",
    ]
    assert unpaired == "It has no result for 1 file."


@pytest.mark.parametrize("text", ["", "source,verdict\n", '{"overall": {}}'])
def test_another_kind_of_file_is_refused(tmp_path, text):
    (tmp_path / "old").write_text(text)
    with pytest.raises(UsageError, match="result"):
        ChangedVerdicts(tmp_path / "old")
