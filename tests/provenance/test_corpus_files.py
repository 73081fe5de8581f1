"""Files that the real tools wrote, where the corpus lies beside the repository."""

from intake.test_corpus_formats import CORPUS, pytestmark  # noqa: F401
from provenance.files import read


def summaries(pattern):
    return {path.name: read(path.read_bytes()) for path in CORPUS.glob(pattern)}


def test_generators():
    exceptions = {"img2img_cropped.png": "edit", "fooocus1_cropped.png": "generated_or_edit"}
    found = summaries("generator-metadata/*")
    assert len(found) == 12
    for name, (declaration,) in found.items():
        assert declaration.declares == exceptions.get(name, "generated"), name


def test_manifests():
    found = summaries("c2pa/*")
    # Whether the two sound ones are `valid` or `intact` depends on today's date.
    believed = {
        name.removeprefix("adobe-20220124-"): [each.signature != "invalid" for each in all_]
        for name, all_ in found.items()
    }
    assert believed == {
        **{name: [] for name in ("A.jpg", "I.jpg")},
        **{name: [True] for name in ("C.jpg", "CA.jpg")},
        **{name: [False] for name in ("E-dat-CA.jpg", "E-sig-CA.jpg", "E-uri-CA.jpg", "XCA.jpg")},
    }
