import numpy as np
import pytest
import torch

from artunmasked_export.networks.embedder import IMAGENET_MEAN, IMAGENET_STD
from artunmasked_export.networks.frequency import FrequencySplit
from artunmasked_export.networks.spai import ContextAttention
from artunmasked_export.presets import COMPACT
from artunmasked_export.pretrained import embedder_from, load_backbone, read_checkpoint


@pytest.fixture
def pixels():
    return torch.randint(256, (2, 224, 224, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def test_the_frequency_split_equals_masking_an_fft(pixels):
    images = pixels[..., 0] / 255
    frequencies = np.fft.fftfreq(224, 1 / 224)
    disc = np.hypot(*np.meshgrid(frequencies, frequencies)) < 16
    assert disc.sum() == 793
    for view, mask in zip(FrequencySplit(224, 16)(images), (disc, ~disc), strict=True):
        np.testing.assert_allclose(view, np.fft.ifft2(np.fft.fft2(images) * mask).real.clip(0, 1), atol=1e-5)


@torch.inference_mode()
def test_the_embedder_equals_the_publishers_dinov2(pixels):
    from transformers import Dinov2Model

    theirs = Dinov2Model.from_pretrained(COMPACT.embedder_checkpoint.name)
    square = pixels[:, : COMPACT.embedder.image, : COMPACT.embedder.image]
    images = ((square / 255 - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)).permute(0, 3, 1, 2)
    outputs = theirs(images, output_hidden_states=True)
    expected, middle = (
        torch.nn.functional.normalize(tokens, dim=-1)
        for tokens in (outputs.last_hidden_state, outputs.hidden_states[6])
    )
    embedding, patches = embedder_from(read_checkpoint(COMPACT.embedder_checkpoint), COMPACT.embedder)(square)
    np.testing.assert_allclose(torch.cat([embedding[:, :1], patches], dim=1), expected, atol=1e-4)
    np.testing.assert_allclose(embedding[:, 4], middle[:, 0], atol=1e-4)


@torch.inference_mode()
def test_the_backbone_equals_torchs_own_layers_on_the_published_weights(pixels):
    published = read_checkpoint(COMPACT.backbone_checkpoint)
    images = (pixels / 127.5 - 1).permute(0, 3, 1, 2)
    patches = torch.conv2d(images, published["patch_embed.proj.weight"], published["patch_embed.proj.bias"], 16)
    tokens = torch.cat([published["cls_token"].expand(2, -1, -1), patches.flatten(2).mT], 1) + published["pos_embed"]
    kept = [index for index in range(196) if sum(divmod(index, 14)) % COMPACT.detector.patch_step == 0]
    tokens = tokens[:, [0, *(1 + index for index in kept)]]
    names = {"self_attn.in_proj_": "attn.qkv.", "self_attn.out_proj.": "attn.proj.", "linear1.": "mlp.fc1."}
    names |= {"linear2.": "mlp.fc2.", "norm1.": "norm1.", "norm2.": "norm2."}
    layer = torch.nn.TransformerEncoderLayer(192, 3, 768, 0, "gelu", 1e-6, batch_first=True, norm_first=True)
    for index, ours in enumerate(load_backbone(COMPACT)(pixels)):
        layer.load_state_dict(
            {a + kind: published[f"blocks.{index}.{b}{kind}"] for a, b in names.items() for kind in ("weight", "bias")}
        )
        tokens = layer(tokens)
        np.testing.assert_allclose(ours[:, 0], tokens[:, 1:], atol=2e-3)


@torch.inference_mode()
def test_context_attention_ignores_padding_and_the_order_of_tiles():
    torch.manual_seed(0)
    attention, tiles = ContextAttention(COMPACT.detector), torch.randn(1, 3, COMPACT.detector.features)
    two = attention(tiles[:, :2], torch.ones(1, 2))
    torch.testing.assert_close(attention(tiles[:, [1, 2, 0]], torch.tensor([[1.0, 0.0, 1.0]])), two)
    assert not torch.allclose(attention(tiles, torch.ones(1, 3)), two)
