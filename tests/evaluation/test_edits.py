import io

import pytest
from PIL import Image

from artunmasked.demo.painter import paint
from artunmasked.evaluation.derivation import generated_recipe
from artunmasked.evaluation.edits import EDITS, SCENE_EDITS, EditError, bounded, edited

PICTURE = Image.fromarray(paint(1, 96, 64))


@pytest.mark.parametrize("edit", [*EDITS, *SCENE_EDITS])
@pytest.mark.parametrize("size", [(16, 16), (320, 16), (16, 320)])
def test_the_least_and_thinnest_pictures_can_be_edited(edit, size):
    picture = PICTURE.resize(size)
    assert min(Image.open(io.BytesIO(edited(picture, edit, 0, picture))).size) > 1


@pytest.mark.parametrize(
    ("size", "edit", "cause"),
    [((1, 1), "crop to 20%", "small"), ((9000, 20), "any turn", "thin"), ((2000, 20), "collage", "thin")],
)
def test_what_cannot_be_edited_is_refused(size, edit, cause):
    with pytest.raises(EditError, match=f"too {cause}"):
        edited(PICTURE.resize(size), edit, 0)


def test_only_huge_pictures_are_reduced():
    ordinary = Image.new("RGB", (2048, 2048))
    assert bounded(ordinary) is ordinary
    assert bounded(Image.new("L", (4000, 4000))).size == (2121, 2121)
    assert max(Image.open(io.BytesIO(edited(PICTURE.resize((20_000, 80)), "any turn", 1))).size) <= 4112


def test_a_blank_from_a_model_is_no_imitation():
    with pytest.raises(EditError, match="blank"):
        generated_recipe("img2img", lambda picture, _: Image.new("RGB", picture.size)).make(PICTURE, 0)
