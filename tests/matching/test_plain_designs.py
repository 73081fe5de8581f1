import numpy as np
from PIL import Image, ImageDraw

from artunmasked import Screener, load_encoder
from artunmasked.demo.painter import paint, repaint
from artunmasked.evaluation.edits import jpeg
from artunmasked.gallery import Gallery, NewWork, index_works
from artunmasked.matching.agreement import only_a_pattern
from artunmasked.matching.overlay import overlay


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


def grid(seed):
    cells = np.random.default_rng(seed).integers(0, 140, (24, 24, 3), np.uint8)
    pixels = np.array(Image.fromarray(cells).resize((400, 400)))
    gutters = np.arange(400) % 100 < 12
    pixels[gutters] = pixels[:, gutters] = 240
    return pixels


def test_two_grids_share_only_a_pattern_and_a_repainting_shares_more():
    assert only_a_pattern(overlay(grid(0), grid(1), np.eye(3), 96))
    painting = paint(0)
    assert not only_a_pattern(overlay(repaint(painting, 0), painting, np.eye(3), 96))
