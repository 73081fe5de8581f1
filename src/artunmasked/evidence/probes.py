"""Test a high score by changing one thing at a time, and against control pairs.

A pair's lead is how far its log-odds stand above those of a typical unrelated pair. Derivation keeps much of it
without colour, and loses much of it without layout.
"""

import re
from dataclasses import dataclass, replace

import cv2
import numpy as np

from artunmasked.arrays import Pixels
from artunmasked.evidence.canvas import SIDE, Canvas
from artunmasked.evidence.fusion import Fusion, score_of
from artunmasked.evidence.metrics import GAUGES, Values, measure
from artunmasked.evidence.pairing import Pair
from artunmasked.evidence.semantic import Captioner, Observer
from artunmasked_client.comparisons import Expectation, Probe

SEED = 0
_JITTER, _BLOCKS, _MASKED_SHARE = 0.12, 6, 0.25
_MOST_CAPTION_DRIFT = 0.15
_SYNONYMS = {
    **{"painting": "artwork", "picture": "image", "photo": "photograph", "drawing": "sketch", "man": "gentleman"},
    **{"woman": "lady", "people": "persons", "large": "big", "small": "little", "colorful": "multicolored"},
    **{"background": "backdrop", "lines": "strokes", "shapes": "forms", "circles": "rings", "flowers": "blossoms"},
    **{"field": "meadow", "house": "home", "boat": "vessel", "ocean": "sea", "forest": "woods", "sitting": "seated"},
}


@dataclass(frozen=True)
class Rule:
    """What a probe asks, and the share of the lead that must be left: at least, or if it is to fall, less than."""

    title: str
    question: str
    expected: Expectation
    lead: float


RULES = {
    "palette_scrambled": Rule("Palette scrambled", "Does the likeness outlast a change of colours?", "survives", 0.5),
    "edges_only": Rule("Edges only", "Is it there in the lines alone?", "survives", 0.4),
    "layout_jittered": Rule("Layout jittered", "Does it depend on where things are?", "falls", 0.75),
    "salient_masked": Rule("Salient regions masked", "Does it rest on what draws the eye?", "falls", 1.0),
    "caption_synonyms": Rule("Caption synonyms", "Does it outlast a change of wording?", "survives", 0.5),
    "palette_control": Rule("Control: same palette", "Would the reference's colours alone do as well?", "falls", 0.75),
    "near_miss": Rule("Control: near miss", "Would a neighbouring work do as well?", "falls", 0.75),
}


@dataclass(frozen=True)
class Trial:
    """A probe, and the picture that it was made with."""

    probe: Probe
    picture: Pixels | None


def run_probes(pair: Pair, values: Values, near_miss: Pair | None, observer: Observer, fusion: Fusion) -> list[Trial]:
    lead = max(1e-6, fusion.log_odds(values) - fusion.unrelated)

    def trial(name: str, changed: Values, picture: Pixels | None, *, steady: bool = True) -> Trial:
        rule, log_odds = RULES[name], fusion.log_odds(changed)
        kept = round((log_odds - fusion.unrelated) / lead, 3)
        holds = steady and (kept >= rule.lead) == (rule.expected == "survives")
        return Trial(
            Probe(name=name, expected=rule.expected, score=score_of(log_odds), kept=kept, holds=holds), picture
        )

    rng, ours, theirs = np.random.default_rng(SEED), pair.upload.canvas, pair.reference.canvas
    scrambled, lines, their_lines, jittered, masked, shuffled = observer.look(
        [
            _scrambled(ours, rng),
            _lines(ours),
            _lines(theirs),
            _jittered(ours, rng),
            _masked(ours),
            _shuffled(theirs, rng),
        ]
    )
    # Any two line drawings have the same palette.
    without_colour = {name: value for name, value in measure(lines, their_lines).items() if not GAUGES[name].of_colour}
    trials = [
        trial("palette_scrambled", measure(scrambled, pair.reference), scrambled.canvas.pixels),
        trial("edges_only", without_colour, lines.canvas.pixels),
        trial("layout_jittered", measure(jittered, pair.reference), jittered.canvas.pixels),
        trial("salient_masked", measure(masked, pair.reference), masked.canvas.pixels),
    ]
    if observer.captioner:
        reworded = _reworded(pair, observer.captioner)
        steady = abs(reworded["captions"] - values["captions"]) <= _MOST_CAPTION_DRIFT
        trials.append(trial("caption_synonyms", reworded, None, steady=steady))
    trials.append(trial("palette_control", measure(pair.upload, shuffled), shuffled.canvas.pixels))
    if near_miss:
        trials.append(
            trial("near_miss", measure(near_miss.upload, near_miss.reference), near_miss.reference.view.pixels)
        )
    return trials


def _scrambled(canvas: Canvas, rng: np.random.Generator) -> Pixels:
    """Turn and mirror the hues, and keep the lightness."""
    lab = canvas.lab.copy()
    chroma = (lab[..., 1] - 128 - 1j * (lab[..., 2] - 128)) * np.exp(1j * np.pi * rng.uniform(1.1, 1.6))
    lab[..., 1], lab[..., 2] = 128 + chroma.real, 128 + chroma.imag
    return np.asarray(cv2.cvtColor(lab.clip(0, 255).astype(np.uint8), cv2.COLOR_Lab2RGB))


def _lines(canvas: Canvas) -> Pixels:
    ink = np.clip(canvas.steepness / (np.quantile(canvas.steepness, 0.98) + 1), 0, 1)
    return np.repeat((255 - 255 * ink).astype(np.uint8)[..., None], 3, axis=-1)


def _jittered(canvas: Canvas, rng: np.random.Generator) -> Pixels:
    """Move each block of a 4 x 4 grid its own way."""
    angles = np.kron(rng.uniform(0, 2 * np.pi, (4, 4)), np.ones((SIDE // 4,) * 2))
    down, across = (np.indices((SIDE, SIDE)) + _JITTER * SIDE * np.array([np.sin(angles), np.cos(angles)])).astype("f4")
    return np.asarray(cv2.remap(canvas.pixels, across, down, cv2.INTER_NEAREST, None, cv2.BORDER_REFLECT))


def _masked(canvas: Canvas) -> Pixels:
    salient = canvas.saliency >= np.quantile(canvas.saliency, 1 - _MASKED_SHARE)
    return np.where(salient[..., None], canvas.pixels.mean(axis=(0, 1)).astype(np.uint8), canvas.pixels)


def _shuffled(canvas: Canvas, rng: np.random.Generator) -> Pixels:
    """The same pixels, so the same palette, with no block in its place."""
    blocks = canvas.pixels.reshape(_BLOCKS, SIDE // _BLOCKS, _BLOCKS, -1, 3).swapaxes(1, 2)
    order, moved = rng.permutation(_BLOCKS**2), np.empty_like(blocks)
    moved[np.divmod(order, _BLOCKS)] = blocks[np.divmod(np.roll(order, 1), _BLOCKS)]
    return moved.swapaxes(1, 2).reshape(SIDE, SIDE, 3)


def _reworded(pair: Pair, captioner: Captioner) -> Values:
    caption = re.sub(r"\w+", lambda word: _SYNONYMS.get(word[0].lower(), word[0]), pair.upload.caption or "")
    return measure(replace(pair.upload, caption=caption, caption_vector=captioner.embed(caption)), pair.reference)
