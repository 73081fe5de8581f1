import pytest

from artunmasked.attribution.concepts import Concept
from artunmasked.bundle import BundleError
from artunmasked_export.vocabulary import SHIPPED, read_vocabulary

GOOD = '[line]\ntemplates = ["{} lines", "A {design} of {} lines"]\nconcepts = ["fine", "bold", "wavy", "négligé"]\n'


def test_the_shipped_vocabulary_is_large_enough():
    captions = read_vocabulary(SHIPPED)
    assert len({concept.aspect for concept in captions}) >= 16
    assert len(captions) >= 250
    assert min(len(set(texts)) for texts in captions.values()) >= 3


@pytest.mark.parametrize(
    "text", [GOOD, "\ufeff" + GOOD.replace("\n", "\r\n"), GOOD.replace("é", "e\u0301").replace('"fine"', '" fine "')]
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "mine.toml").write_bytes(text.encode())
    captions = read_vocabulary(tmp_path / "mine.toml")
    assert list(captions) == [Concept("line", name) for name in ("fine", "bold", "wavy", "négligé")]
    assert captions[Concept("line", "bold")] == ["bold lines", "A {design} of bold lines"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "has 0 concepts"),
        (GOOD.encode("cp1252"), "not in UTF-8"),
        (GOOD.replace('"bold", ', "").encode(), r"\[line\] needs 4 or more"),
        (GOOD.replace("bold", "Fine").encode(), "'fine' more than once"),
        (GOOD.replace('"{} lines"', '"lines"').encode(), "each with {}"),
        (GOOD.replace("concepts", "concept").encode(), r"\[line\] must be a table.*`concept`"),
        (2 * GOOD.encode(), "line 4"),
    ],
)
def test_a_mistake_is_named(tmp_path, data, message):
    (tmp_path / "mine.toml").write_bytes(data)
    with pytest.raises(BundleError, match=message):
        read_vocabulary(tmp_path / "mine.toml")
