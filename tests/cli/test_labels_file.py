import csv

import pytest

from artunmasked.cli.errors import UsageError
from artunmasked.cli.labels_file import LabelsFile, writing_labels
from artunmasked.evaluation.labels import Label


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "labels.csv").write_text(text)
        return LabelsFile(tmp_path / "labels.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "path,class,work,group,origin\na.jpg,imitation,w1,sd,ai\nb.jpg,ai_generated,,,\nc.jpg,real,,,human\n",
        "Test set\nFile;Label;Work ID;Generator;Origin\na.jpg; Imitation ;w1;sd;AI\nb.jpg;AI-Generated\n\nc.jpg;Human",
    ],
)
def test_labels_are_read_as_people_type_them(read, text):
    assert read(text).labels == [
        Label(kind="imitation", work="w1", group="sd", origin="ai"),
        Label(kind="ai_generated"),
        Label(kind="real"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg,real\n", "such as path,class,work"),
        ("path\na.jpg\n", "line 2: no class is given"),
        ("path,class\na.jpg,fake\n", "line 2: fake is no class: write copy, imitation, ai_generated or real"),
        ("path,class,origin\na.jpg,copy,web\n", "line 2: web is no origin: write ai or human"),
        ("path,class,origin\na.jpg,real,ai\n", "line 2: the class real cannot have the origin ai"),
        ("path,class,work\na.jpg,real,w1\n", "line 2: the class real derives from no work"),
        ("path,class,work\na.jpg,copy,1.2E+15\n", "line 2: the work .* was rounded"),
        ("path,class\na.jpg,real\n./a.jpg,real\n", "line 3: a.jpg is on line 2 too"),
    ],
)
def test_a_label_in_doubt_is_refused_with_its_line(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


def test_a_misspelled_column_is_noticed(read):
    assert read("path,class,orgin\na.jpg,copy,ai\n").ignored_columns == ["orgin"]


def test_written_names_are_no_formulas_and_are_read_back(tmp_path):
    label = Label(kind="copy", work='=1+1;-2,"x"\n@y', artist="@zoë", group="'s")
    with writing_labels(tmp_path / "labels.csv") as write:
        write("a.jpg", label)
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as text:
        [row] = csv.DictReader(text)
    assert (row["work"], row["artist"]) == ("'=1+1;'-2,\"x\"\n'@y", "'@zoë")
    assert LabelsFile(tmp_path / "labels.csv").labels == [label]
