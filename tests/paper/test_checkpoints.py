"""Our networks against their publishers', on the same random weights."""

import json
import os

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional

import releases
from artunmasked.bundle import BundleError, ClipView
from artunmasked.clip import cut
from artunmasked.demo.painter import paint
from artunmasked.runtime import on_onnxruntime, on_openvino
from artunmasked_export import graphs
from artunmasked_export.checkpoints import hub
from artunmasked_export.checkpoints.clip import load_clip
from artunmasked_export.checkpoints.dinov3 import load_dinov3
from artunmasked_export.checkpoints.hub import Release
from artunmasked_export.checkpoints.spai import load_spai
from artunmasked_export.networks.published_spai import MaskedSplit

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
GATED = {"use_gated_mlp": True, "hidden_act": "silu"}


def pixels(side, count=2):
    return torch.tensor(np.random.RandomState(1).randint(256, size=(count, side, side, 3), dtype=np.uint8))


def normalised(images, mean, std):
    return ((images / 255 - torch.tensor(mean)) / torch.tensor(std)).permute(0, 3, 1, 2)


def assert_equals_dinov3(folder, theirs, images, mean):
    embedding, patches = load_dinov3(Release(str(folder))).embedder(images)
    expected = functional.normalize(theirs(normalised(images, mean, IMAGENET[1])).last_hidden_state, dim=-1)
    np.testing.assert_allclose(embedding[:, 0], expected[:, 0], atol=1e-5)
    np.testing.assert_allclose(patches, expected[:, 5:], atol=1e-5)  # after the class token and four registers


@pytest.mark.parametrize("changes", [{}, GATED | {"rope_theta": 30.0, "key_bias": True}])
def test_dinov3_equals_transformers(tmp_path, changes):
    mean = (0.43, 0.411, 0.296)
    assert_equals_dinov3(tmp_path, releases.write_dinov3(tmp_path, 96, mean, **changes), pixels(96), mean)


@pytest.mark.parametrize("changes", [{}, GATED])
def test_timms_dinov3_gives_the_class_token_and_not_its_average(tmp_path, changes):
    theirs = releases.write_dinov3(tmp_path / "transformers", hidden_size=128, **changes)
    releases.write_timm_dinov3(tmp_path / "timm", theirs, 64)
    assert_equals_dinov3(tmp_path / "timm", theirs, pixels(64), IMAGENET[0])


@pytest.mark.parametrize("quick_gelu", [False, True])
def test_clip_equals_transformers(tmp_path, quick_gelu):
    half = (0.5, 0.5, 0.5)
    theirs, tokenizer = releases.write_clip(tmp_path, quick_gelu=quick_gelu, mean=half, std=half)
    ours, images = load_clip(Release(str(tmp_path))), pixels(56)
    texts = ["A painting in sepia colours", "Rough", "An  ÉTUDE", "Lines"]
    expected = theirs(
        pixel_values=normalised(images, half, half), **tokenizer(texts, padding=True, return_tensors="pt")
    )
    np.testing.assert_allclose(ours.images(images), expected.image_embeds, atol=1e-5)
    np.testing.assert_allclose(ours.embed_texts(texts), expected.text_embeds, atol=1e-5)
    with pytest.raises(BundleError, match="77 tokens at most: shorten 'long"):
        ours.embed_texts(["long " * 30])


@pytest.mark.parametrize("size", [(333, 250), (201, 467), (30, 90), (1000, 4)])
def test_clip_reads_the_middle_of_an_image_or_all_of_it(size):
    image = Image.fromarray(paint(1)).resize(size)
    width, height = (int(224 * side / min(size)) for side in size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    middle = image.resize((width, height), Image.BICUBIC).crop((left, top, left + 224, top + 224))
    for squash, expected in ((False, middle), (True, image.resize((224, 224), Image.BICUBIC))):
        ours = cut(np.asarray(image), ClipView(side=224, squash=squash, interpolation="bicubic", length=1))
        np.testing.assert_array_equal(ours, expected)


def test_the_masked_split_equals_an_fft_under_the_off_centre_disc():
    images, disc = pixels(224)[..., 0] / 255, releases.spai_state()["mfvit.frequencies_mask"]
    assert disc.sum() == 856
    for view, mask in zip(MaskedSplit(disc)(images), (disc, 1 - disc), strict=True):
        expected = np.fft.ifft2(np.fft.fft2(images) * np.fft.ifftshift(mask)).real.clip(0, 1)
        np.testing.assert_allclose(view, expected, atol=1e-5)


def test_spai_gives_its_authors_answer(tmp_path):
    releases.write_spai(tmp_path / "spai.pth", releases.spai_state())
    spai = load_spai(tmp_path / "spai.pth")
    features = torch.cat([spai.tile_encoder(pixels(224, 4)), torch.ones(1, spai.features)])
    logit = spai.aggregator(features[None], torch.tensor([[1.0, 1, 1, 1, 0]]), torch.zeros(1, 1, 1))
    # From mever-team/spai at 8ff7b3b, for these weights and these four tiles side by side.
    assert logit.item() == pytest.approx(-0.142853, abs=1e-5)


def test_a_checkpoint_runs_no_code(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "made"),)

    releases.write_spai(tmp_path / "spai.pth", releases.spai_state(), extra=Maker())
    with pytest.raises(BundleError, match="is not a file of weights"):
        load_spai(tmp_path / "spai.pth")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("to_kv.weight"), "has nothing for 'keys_and_values.weight'"),
        (lambda state: state.update({"norm.bias": torch.zeros(3)}), "size mismatch"),
        (lambda state: state["norm.bias"].fill_(torch.nan), "not finite"),
        (lambda state: state.update({"mfvit.vit.blocks.0.attn.relative_bias": torch.zeros(3)}), "lacks, such as"),
    ],
)
def test_another_architecture_is_refused(tmp_path, change, message):
    change(state := releases.spai_state())
    releases.write_spai(tmp_path / "spai.pth", state)
    with pytest.raises(BundleError, match=f"spai.pth is not a checkpoint of SPAI.*{message}"):
        load_spai(tmp_path / "spai.pth")


def test_files_that_are_not_the_models_say_so(tmp_path):
    releases.write_clip(tmp_path)
    release, described = Release(str(tmp_path)), json.loads((tmp_path / "open_clip_config.json").read_text())
    with pytest.raises(BundleError, match=r"has no config\.json"):
        load_dinov3(release)
    releases.write_json(tmp_path / "config.json", {"model_type": "dinov2"})
    with pytest.raises(BundleError, match="is dinov2, and this preset's embedder is a DINOv3"):
        load_dinov3(release)
    with pytest.raises(BundleError, match="is damaged, or is not a file of weights"):
        load_spai(tmp_path / "config.json")
    with pytest.raises(BundleError, match="cannot read"):
        load_spai(tmp_path / "absent.pth")
    described["model_cfg"]["vision_cfg"]["pool_type"] = "avg"
    releases.write_json(tmp_path / "open_clip_config.json", described)
    with pytest.raises(BundleError, match="unknown field `pool_type`"):
        load_clip(release)


def test_a_hub_name_is_fetched_file_by_file(tmp_path, monkeypatch):
    def download(repository, name):
        if repository != "owner/clip" or not (tmp_path / name).exists():
            raise OSError("404")
        return tmp_path / name

    releases.write_clip(tmp_path)
    expected, weights = load_clip(Release(str(tmp_path))).images(pixels(56)), tmp_path / "open_clip_model.safetensors"
    torch.save(load_file(weights), tmp_path / "open_clip_pytorch_model.bin")
    weights.unlink()
    monkeypatch.setattr(hub, "download", download)
    clip = load_clip(Release("owner/clip"))
    assert (clip.source.name, clip.images(pixels(56)).equal(expected)) == ("owner/clip", True)
    with pytest.raises(BundleError, match="accept its licence and set HF_TOKEN"):
        load_clip(Release("owner/gated"))
    with pytest.raises(BundleError, match="neither a folder nor"):
        load_clip(Release("ViT-B-61"))


def test_a_network_too_large_for_one_file_is_stored_in_half(tmp_path, monkeypatch):
    releases.write_clip(tmp_path)
    tower, images = load_clip(Release(str(tmp_path))).images, pixels(56)
    whole = sum(parameter.nbytes for parameter in tower.parameters())
    monkeypatch.setattr(graphs, "MOST_WEIGHT_BYTES", 0.7 * whole)
    graphs.export_graph(tower, {"pixels": images}, ["embedding"], tmp_path / "clip.onnx")
    graph = (tmp_path / "clip.onnx").read_bytes()
    assert len(graph) < 0.7 * whole
    for runtime in (on_onnxruntime, on_openvino):
        outputs = runtime.load(graph, "fp32")({"pixels": images.numpy()})
        np.testing.assert_allclose(outputs["embedding"], tower(images), atol=1e-3)
