"""Public test files, where the corpus lies beside the repository."""

from pathlib import Path

import pytest
from PIL import Image

from artunmasked.intake.decode import decode
from intake.pictures import distance, refusal

CORPUS = Path(__file__).parents[3] / "shared" / "corpus" / "formats"
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="no corpus beside the repository")


def pixels(name):
    return decode((CORPUS / name).read_bytes()).pixels


def test_every_file_decodes_in_silence(capfd, recwarn):
    paths = sorted(CORPUS.glob("*/*"))
    assert len(paths) > 250
    for path in paths:
        decoded = decode(path.read_bytes())
        assert decoded.pixels.shape[2] == 3, path
        assert decoded.pixels.flags.c_contiguous, path
    assert capfd.readouterr() == ("", "")
    assert not recwarn


def test_every_file_cut_in_half_is_refused():
    for path in CORPUS.glob("*/*"):
        data = path.read_bytes()
        assert refusal(data[: len(data) // 2]).code == "truncated", path


@pytest.mark.parametrize("orientation", [0, *range(2, 9)])
def test_exif_orientations(orientation):
    upright = pixels("exif-orientation/Landscape_1.jpg")
    assert distance(pixels(f"exif-orientation/Landscape_{orientation}.jpg"), upright) < 5


@pytest.mark.parametrize("turn", ["rotate90", "rotate270", "mirror-horizontal", "mirror-vertical.rotate270"])
def test_avif_orientations(turn):
    assert distance(pixels(f"avif/kimono.{turn}.avif"), pixels("avif/kimono.avif")) < 5


def test_profiles_agree_across_formats():
    name = "icc/red-at-12-oclock-with-color-profile"
    assert distance(pixels(f"{name}.jpg"), pixels(f"{name}.png")) < 2
    with Image.open(CORPUS / f"{name}.png") as stored:
        assert distance(pixels(f"{name}.png"), stored.convert("RGB")) > 20


def test_interlaced_pngs_equal_plain_ones():
    for path in CORPUS.glob("pngsuite/basi*"):
        assert distance(pixels(path), pixels(path.with_name(path.name.replace("basi", "basn")))) == 0, path


@pytest.mark.parametrize(("name", "shallow"), [("L_10", "L_8"), ("L_12", "L_8"), ("RGBA_12", "RGBA_10")])
def test_heic_bit_depths_agree(name, shallow):
    assert distance(pixels(f"heic/{name}__128x128.heif"), pixels(f"heic/{shallow}__128x128.heif")) < 3
