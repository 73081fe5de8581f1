import pytest

from artunmasked.cli.errors import UsageError
from artunmasked.cli.manifest import Manifest

CLEAN = 'path,artist,id,title\nart/1.jpg,Jan Dürer,007,"Hare, young"\nart/2.jpg,Ann,,\n'


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "works.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return list(Manifest(tmp_path / "works.csv", "artist"))

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "path;artist;id;title\nart/1.jpg;Jan Dürer;007;Hare, young\nart/2.jpg;Ann;;",
        "path\tartist\tid\ttitle\nart/1.jpg\tJan Dürer\t007\tHare, young\nart/2.jpg\tAnn",
        "sep=~\npath~artist~id~title\nart/1.jpg~Jan Dürer~007~Hare, young\nart/2.jpg~Ann",
        CLEAN.replace("path,artist,id,title", " File Name , ARTIST,Work_ID, Title "),
        'Our "best" works; 2024,,,\nFile,works.xlsx\n\n' + CLEAN,
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        CLEAN.replace("art/", ".\\art\\"),
        CLEAN.replace("Jan ", " Jan\xa0").replace(".jpg", ".jpg "),
        CLEAN.replace("art/2", "path,artist,id,title\nart/2"),
        ',path,artist,id,title\n0,art/1.jpg,Jan Dürer,007,"Hare, young"\n1,art/2.jpg,Ann,,\n',
    ],
)
def test_every_way_of_saving_reads_the_same(read, tmp_path, text):
    assert [(row.path, row.name, row.id, row.owner, row.extra) for row in read(text)] == [
        (tmp_path / "art/1.jpg", "art/1.jpg", "007", "Jan Dürer", {"title": "Hare, young"}),
        (tmp_path / "art/2.jpg", "art/2.jpg", None, "Ann", {}),
    ]


def test_one_column_is_not_split(read):
    assert [row.name for row in read("path\na, b; c.jpg\n")] == ["a, b; c.jpg"]


def test_a_file_is_found_under_its_decomposed_name(read, files):
    files("cafe\u0301.jpg")
    assert read("path\ncafé.jpg\n")[0].path.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no `path` column"),
        ("a.jpg,Ann\n", "no `path` column"),
        (CLEAN.encode("cp1252"), "line 2: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        ("path,artist,Artist\n", "line 1: two columns are called `artist`"),
        ("Title\nfile,image,artist\n", "line 2: `file` and `image` could both be the path"),
        ('path,artist\na.jpg,"two\nlines"\nb.jpg,Monet, Claude\n', "line 4: a cell lies beyond"),
        ('path,artist\na.jpg,"Ann\nb.jpg,Bob\n', "line 2: a quotation mark"),
        ("path,artist\n\n,Ann\n", "line 3: the path is empty"),
        ("path,id\na.jpg,1.23457E+15\n", "line 2: the id .* was rounded"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text)
