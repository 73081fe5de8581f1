"""The paper's rules, against the same arithmetic done plainly on the networks' outputs."""

import json

import msgspec
import pytest

from artunmasked import Screener, load_encoder
from artunmasked.gallery import Gallery
from artunmasked.intake.decode import decode
from artunmasked.policy import PublishedRules
from artunmasked.policy_file import PolicyError, policy_in_force
from artunmasked_client import Upload


@pytest.fixture
def screen(home, paper, gallery):
    def screen(name, rules=None, **request):
        rules = PublishedRules(**{"ai_from": 1} | (rules or {}))
        with Screener(
            gallery, paper, policy=msgspec.structs.replace(paper.manifest.policy, published=rules)
        ) as screener:
            return screener.screen(Upload(home / "uploads" / name, **request))

    return screen


@pytest.fixture(scope="module")
def pairs(home, paper, gallery):
    """Each work's DINO, CLIP and patch cosines with the repainting."""
    encoder, upload = load_encoder(paper), decode((home / "uploads/repainted.png").read_bytes()).pixels
    with Gallery.open(gallery) as opened:
        works = {work.id: opened.rendition(work.key) for work in opened.works()}
    outputs, clip = encoder.embed([upload, *works.values()]), encoder.clip.embed([upload, *works.values()])
    dino, patches = outputs["embedding"][:, 0], outputs["patches"]
    cosines = zip(dino[1:] @ dino[0], clip[1:] @ clip[0], (patches[1:] * patches[0]).sum(axis=-1), strict=True)
    return dict(zip(works, cosines, strict=True))


def test_the_thresholds_are_the_papers(paper, gallery):
    rules = policy_in_force("published", paper, gallery).published
    assert (rules.dino_from, rules.clip_from, rules.patch_max_from, rules.patch_min_from) == (0.85, 0.75, 0.985, 0.975)


def test_the_best_combined_score_is_compared_patch_by_patch(screen, pairs):
    best = max(pairs, key=lambda work: sum(pairs[work][:2]))
    dino, clip, patches = pairs[best]
    (match,) = screen("repainted.png").matches
    assert (match.work, match.score) == (best, pytest.approx((dino + clip) / 2, abs=1e-3))
    assert (match.patches.minimum, match.patches.maximum) == pytest.approx((patches.min(), patches.max()), abs=1e-3)
    met = {"patch_min_from": patches.min() - 1e-3, "patch_max_from": patches.max() - 1e-3}
    assert screen("repainted.png", met).verdict == "copy"
    for name in met:
        assert screen("repainted.png", met | {name: min(1, met[name] + 2e-3)}).verdict == "imitation"


@pytest.mark.parametrize(("gate", "column"), [("dino_from", 0), ("clip_from", 1)])
def test_a_pair_must_pass_both_gates(screen, pairs, gate, column):
    highest = max(cosines[column] for cosines in pairs.values())
    assert screen("repainted.png", {gate: highest - 1e-3}).matches
    assert screen("repainted.png", {gate: min(1, highest + 1e-3)}).verdict == "real"


def test_only_the_shortlist_is_searched(screen):
    assert [(match.work, match.relation) for match in screen("same.png").matches] == [("artist-1/0.png", "copy")]
    wide_open = {"dino_from": -1, "clip_from": -1}
    assert [match.artist for match in screen("same.png", wide_open, shortlist=["artist-6"]).matches] == ["artist-6"]
    assert [match.own for match in screen("same.png", wide_open, uploader="artist-1").matches] == [True, False]


def test_an_image_labelled_ai_goes_no_further(screen):
    result = screen("same.png", {"ai_from": 0})
    assert (result.verdict, result.matches) == ("ai_generated", [])


def test_tagmatch_alone_ranks_and_discards(home, paper, gallery, run):
    def attribute(path):
        outcome = run(
            "attribute", path, "--json", "--gallery", gallery, "--bundle", paper.folder, "--policy", "published"
        )
        return json.loads(outcome.out)["artists"]

    artists = attribute(home / "portfolio")
    scores = [artist["tag_score"] for artist in artists]
    assert (scores, {len(artist["tags"]) for artist in artists}) == (sorted(scores), {10})
    assert attribute(home / "portfolio/8.png") == []  # no tag can be in three of its images


def test_a_bundle_without_clip_is_refused(bundle):
    with pytest.raises(PolicyError, match="--preset paper"):
        policy_in_force("published", bundle)
