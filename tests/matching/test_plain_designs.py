from PIL import Image, ImageDraw

from artunmasked import Screener, load_encoder
from artunmasked.evaluation.edits import jpeg
from artunmasked.gallery import Gallery, NewWork, index_works


def design(shape, box, colour):
    image = Image.new("RGB", (600, 600), "#eeeae2")
    getattr(ImageDraw.Draw(image), shape)(box, colour)
    return image


def test_a_plain_design_matches_its_copy_and_not_another_of_its_kind(bundle, tmp_path):
    shapes, box = ("ellipse", "rectangle"), (200, 150, 420, 450)
    works = [NewWork(shape, "minimalist", jpeg(design(shape, box, "navy"))) for shape in shapes]
    with Gallery.open(tmp_path / "gallery", fingerprint=bundle.manifest.fingerprint, create=True) as gallery:
        list(index_works(gallery, load_encoder(bundle), works))
    with Screener(tmp_path / "gallery", bundle) as screener:
        for shape in shapes:
            matches = screener.screen(jpeg(design(shape, box, "navy").resize((400, 400)), 70)).matches
            assert [(match.work, match.relation) for match in matches] == [(shape, "copy")]
            assert screener.screen(jpeg(design(shape, (150, 170, 450, 440), "firebrick"))).matches == []
