"""The `paper` preset on small models with random weights, exported and indexed as a user would."""

import numpy as np
import pytest
from PIL import Image

import releases
from artunmasked.bundle import Bundle
from artunmasked.cli import main
from artunmasked.demo.painter import paint, repaint
from cli.conftest import run  # noqa: F401

ARTISTS, WORKS = 8, 8


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    assert ended.value.code == 0


def picture(artist, number):
    """Each artist tints their works with a colour of their own."""
    tint = 255 * np.array([artist >> bit & 1 for bit in range(3)])
    return (0.6 * paint(100 * artist + 2 * number + 1, 320, 240) + 0.4 * tint).astype(np.uint8)


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    """`works/<artist>/`, `portfolio/` with new works by artist-3, and `uploads/`, each named for what it is."""
    home = tmp_path_factory.mktemp("paper")
    images = {f"works/artist-{who}/{n}.png": picture(who, n) for who in range(ARTISTS) for n in range(WORKS)}
    images |= {f"portfolio/{number}.png": picture(3, number) for number in range(WORKS, WORKS + 6)}
    images |= {
        "uploads/same.png": picture(1, 0),
        "uploads/resized.jpg": np.asarray(Image.fromarray(picture(2, 0)).resize((300, 225))),
        "uploads/repainted.png": repaint(picture(4, 0), seed=0),
        "uploads/new.png": paint(5001, 480, 480),
    }
    for name, pixels in images.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(home / name)
    return home


@pytest.fixture(scope="package")
def paper(home):
    releases.write_dinov3(home / "dino")
    releases.write_clip(home / "clip")
    releases.write_spai(home / "spai.pth", releases.spai_state())
    models = "--embedder", home / "dino", "--clip", home / "clip", "--spai", home / "spai.pth"
    command("export", home / "bundle", "--preset", "paper", *models)
    return Bundle.open(home / "bundle")


@pytest.fixture(scope="package")
def gallery(home, paper):
    """Tests must not change it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("artunmasked.calibration.matching._WORKS_TO_EDIT", 12)
        command("index", home / "gallery", home / "works", "--bundle", paper.folder)
    return home / "gallery"
