import cv2
import numpy as np
import pytest

from artunmasked.matching.geometry import cell_centres, move
from artunmasked.matching.projections import Projections
from artunmasked_export.training import variations
from artunmasked_export.training.projections import Embedded, fit_projections, save_projections


@pytest.mark.parametrize("change", [variations._crop, variations._turn, variations._inset])
@pytest.mark.parametrize("seed", range(6))
def test_a_variation_knows_where_its_pixels_came_from(change, seed):
    across, down = np.meshgrid(np.linspace(0, 255, 320), np.linspace(0, 255, 240))
    ramps = np.dstack([across, down, across]).astype(np.uint8)  # each pixel holds its own place
    pixels, to_source = change(ramps, np.random.default_rng(seed))
    landed = move(cell_centres(8), to_source)
    inside = (np.abs(landed - 0.5) < 0.47).all(axis=1)
    read = cv2.resize(np.ascontiguousarray(pixels), (8, 8))[..., :2].reshape(-1, 2) / 255
    assert inside.any()
    assert read[inside] == pytest.approx(landed[inside], abs=0.02)


def test_projections_keep_what_variations_leave_alone(tmp_path):
    rng = np.random.default_rng(0)

    def outputs(works, rows):
        """The first 64 values belong to the work. The others are louder, and new in each view."""
        steady = np.repeat(rng.normal(size=(works, 1, rows, 64)), 3, axis=1)
        return np.concatenate([steady, 3 * rng.normal(size=(works, 3, rows, 64))], axis=-1).astype(np.float32)

    embedded = Embedded(outputs(400, 3), outputs(400, 9).astype(np.float16), np.tile(np.eye(3), (400, 3, 1, 1)))
    save_projections(fit_projections(embedded, seed=0, steps=5), tmp_path / "fitted.npz")
    fitted = Projections.from_bytes((tmp_path / "fitted.npz").read_bytes())

    def found(vectors):
        return np.mean((vectors[:, 1] @ vectors[:, 0].T).argmax(axis=1) == np.arange(len(vectors)))

    unseen = outputs(100, 3)
    assert found(unseen.reshape(100, 3, -1)) < 0.4
    assert found(fitted.vector(unseen)) > 0.9
    assert found(fitted.tokens(outputs(10, 9)).swapaxes(1, 2).reshape(90, 3, -1)) > 0.8
