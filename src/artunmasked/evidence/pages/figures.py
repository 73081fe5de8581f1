"""The dossier's pictures and diagrams."""

import colorsys
from dataclasses import dataclass

import cv2
import numpy as np

from artunmasked.arrays import Floats, Pixels
from artunmasked.evidence.canvas import GRID, HUES, Canvas
from artunmasked.evidence.comparer import Examination
from artunmasked.evidence.compositional import centroid, colour_scheme
from artunmasked.matching.overlay import overlay

_SHOWN_SIDE = 420
# Orange and blue, which stay apart in every common kind of colour blindness.
_UPLOAD, _REFERENCE, _BOTH, _PAPER = (217, 95, 2), (33, 113, 181), (20, 20, 20), (255, 255, 255)
_FULL_CELL = 1 / GRID**2  # the difference in massing that gets the full colour: a cell's even share


@dataclass(frozen=True)
class Wheel:
    """A hue wheel, as SVG polygons in a circle of radius 1: their points, and their colours."""

    wedges: list[tuple[str, str]]
    scheme: str


@dataclass(frozen=True)
class Figures:
    """Pairs are of the upload, then the reference."""

    whole: tuple[Pixels, Pixels]
    aligned: tuple[Pixels, Pixels]
    heat_map: Pixels
    saliency: tuple[Pixels, Pixels]
    edges: Pixels
    massing: Pixels
    wheels: tuple[Wheel, Wheel]

    @classmethod
    def of(cls, examination: Examination) -> "Figures":
        whole = examination.upload.sight.view.pixels, examination.reference.sight.view.pixels
        alignment = examination.comparison.alignment
        shared = overlay(*whole, np.array(alignment.transform), _SHOWN_SIDE)
        upload, reference = (shared.upload, shared.reference) if shared else whole
        ours, theirs = examination.pair.upload.canvas, examination.pair.reference.canvas
        return cls(
            whole=whole,
            aligned=(upload, reference),
            heat_map=_heat_map(reference, np.array(alignment.heat_map.cosines, np.float32)),
            saliency=(_lit(upload, ours), _lit(reference, theirs)),
            edges=_stretched(_edges(ours, theirs), reference, cv2.INTER_CUBIC),
            massing=_stretched(_massing(ours, theirs), reference, cv2.INTER_NEAREST),
            wheels=(_wheel(ours), _wheel(theirs)),
        )


def _stretched(values: Floats | Pixels, like: Pixels, method: int) -> Pixels:
    return np.asarray(cv2.resize(values, like.shape[1::-1], interpolation=method))


def _heat_map(picture: Pixels, cosines: Floats) -> Pixels:
    """Patches that the upload does not reach are NaN, and stay grey."""
    grid = _stretched(cosines, picture, cv2.INTER_NEAREST)
    colours = cv2.applyColorMap((255 * np.nan_to_num(grid).clip(0, 1)).astype(np.uint8), cv2.COLORMAP_VIRIDIS)
    shade = picture.mean(axis=-1, keepdims=True)
    return np.where(np.isnan(grid)[..., None], shade, 0.75 * colours[..., ::-1] + 0.25 * shade).astype(np.uint8)


def _lit(picture: Pixels, canvas: Canvas) -> Pixels:
    light = _stretched(canvas.saliency / np.quantile(canvas.saliency, 0.9), picture, cv2.INTER_LINEAR).clip(0, 1)
    lit: Pixels = (picture * (0.15 + 0.85 * light[..., None] ** 2)).astype(np.uint8)
    centre = (centroid(canvas.saliency) * picture.shape[1::-1]).astype(int).tolist()
    for colour, width in ((_BOTH, 6), (_PAPER, 2)):
        cv2.drawMarker(lit, centre, colour, cv2.MARKER_CROSS, 28, width)
    return lit


def _edges(ours: Canvas, theirs: Canvas) -> Pixels:
    near = (cv2.dilate(canvas.edges.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0 for canvas in (theirs, ours))
    both = (ours.edges & next(near)) | (theirs.edges & next(near))
    inks = np.array([_PAPER, _UPLOAD, _REFERENCE, _BOTH], np.uint8)
    return np.asarray(inks[np.where(both, 3, ours.edges + 2 * theirs.edges)])


def _massing(ours: Canvas, theirs: Canvas) -> Pixels:
    surplus = ((ours.massing - theirs.massing) / _FULL_CELL).clip(-1, 1)[..., None]
    cells = 245 + np.abs(surplus) * (np.where(surplus > 0, _UPLOAD, _REFERENCE) - 245)
    ruled = np.pad(np.ones((24, 24, 1)), [(1, 1), (1, 1), (0, 0)])
    return np.asarray(255 - np.kron(255 - cells, ruled), np.uint8)


def _wheel(canvas: Canvas) -> Wheel:
    """A wedge's area is its hue's share."""
    wedges = []
    for hue, radius in enumerate(np.sqrt(canvas.hues / canvas.hues.max())):
        corners = radius * np.exp(2j * np.pi * (np.array([hue, hue + 1]) / HUES - 0.25))
        colour = bytes(round(255 * part) for part in colorsys.hsv_to_rgb((hue + 0.5) / HUES, 0.8, 0.88))
        wedges.append((" ".join(f"{point.real:.3f},{point.imag:.3f}" for point in (0j, *corners)), f"#{colour.hex()}"))
    return Wheel(wedges, colour_scheme(canvas))
