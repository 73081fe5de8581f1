"""A CLIP with transformers for both towers, as open_clip publishes it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
import torch
from tokenizers import Tokenizer
from torch import Tensor

from artunmasked.bundle import BundleError, ClipView, Source
from artunmasked_export.checkpoints.hub import Release
from artunmasked_export.checkpoints.tensors import expecting, filled, read_weights, renamed
from artunmasked_export.networks.clip import ImageTower, TextTower
from artunmasked_export.networks.vit import Design, ViTShape

_EPSILON = 1e-5
_TEXTS_A_BATCH = 128
_NAMES = {
    r"transformer\.resblocks": "blocks",
    r"ln_(\d)": r"norm\1",
    r"attn\.in_proj_": "qkv.",
    r"attn\.out_proj": "proj",
    r"mlp\.c_fc": "fc1",
    r"mlp\.c_proj": "fc2",
    r"conv1": "patches",
    r"class_embedding": "class_token",
    r"positional_embedding": "positions",
    r"token_embedding\.weight": "words",
    r"ln_pre": "first_norm",
    r"ln_(post|final)": "last_norm",
    r"(\bproj|text_projection)$": "projection",
}


# Any other key asks for another architecture, which would load and give wrong answers. Defaults are open_clip's.
class _Vision(msgspec.Struct, forbid_unknown_fields=True):
    image_size: int = 224
    layers: int = 12
    width: int = 768
    head_width: int = 64
    patch_size: int = 16
    mlp_ratio: float = 4.0


class _Text(msgspec.Struct, forbid_unknown_fields=True):
    context_length: int = 77
    vocab_size: int = 49408
    width: int = 512
    heads: int = 8
    layers: int = 12


class _Model(msgspec.Struct, forbid_unknown_fields=True):
    embed_dim: int
    vision_cfg: _Vision
    text_cfg: _Text
    quick_gelu: bool = False  # as OpenAI's, MetaCLIP's and DFN's weights were trained


class _Preprocessing(msgspec.Struct):
    mean: tuple[float, float, float] = (0.48145466, 0.4578275, 0.40821073)
    std: tuple[float, float, float] = (0.26862954, 0.26130258, 0.27577711)
    interpolation: Literal["bicubic", "bilinear"] = "bicubic"
    resize_mode: Literal["shortest", "squash"] = "shortest"


class _Config(msgspec.Struct):
    model_cfg: _Model
    preprocess_cfg: _Preprocessing = msgspec.field(default_factory=_Preprocessing)


@dataclass(frozen=True)
class Clip:
    """Both towers, how images are cut for one, the weights' origin, and all else that their outputs depend on."""

    images: ImageTower
    texts: TextTower
    tokenizer: Tokenizer
    view: ClipView
    source: Source
    settings: object

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str], advance: Callable[[int], None] = lambda _: None) -> Tensor:
        """Return unit embeddings. Texts of one length go through together, so none is padded to the context's 77."""
        encodings, by_length = self.tokenizer.encode_batch(list(texts)), defaultdict(list)
        for row, encoding in enumerate(encodings):
            if len(encoding.ids) > len(self.texts.positions):
                raise BundleError(f"CLIP reads {len(self.texts.positions)} tokens at most: shorten {texts[row]!r}")
            by_length[len(encoding.ids)].append(row)
        embeddings = torch.empty(len(texts), self.view.length)
        for rows in (batch for same in by_length.values() for batch in torch.tensor(same).split(_TEXTS_A_BATCH)):
            embeddings[rows] = self.texts(torch.tensor([encodings[row].ids for row in rows]))
            advance(len(rows))
        return embeddings


def load_clip(release: Release) -> Clip:
    """Return the model with its own activation and preprocessing, or raise `BundleError`."""
    config = release.config("open_clip_config.json", _Config)
    model, vision, text, theirs = (
        config.model_cfg,
        config.model_cfg.vision_cfg,
        config.model_cfg.text_cfg,
        config.preprocess_cfg,
    )
    tokenizer = _tokenizer(release, text.vocab_size)
    path = release.file("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
    design = Design(activation="quick_gelu" if model.quick_gelu else "gelu", epsilon=_EPSILON)
    with expecting(path, "the CLIP that open_clip_config.json describes"):
        state = renamed(read_weights(path), _NAMES)
        shape = ViTShape(
            image=vision.image_size,
            patch=vision.patch_size,
            width=vision.width,
            depth=vision.layers,
            heads=vision.width // vision.head_width,
        )
        wide = Design(hidden=int(vision.width * vision.mlp_ratio), activation=design.activation, epsilon=_EPSILON)
        images = filled(
            ImageTower(shape, wide, length=model.embed_dim, mean=theirs.mean, std=theirs.std),
            {name.removeprefix("visual."): tensor for name, tensor in state.items() if name.startswith("visual.")},
        )
        sizes = {"words": text.vocab_size, "context": text.context_length, "width": text.width, "depth": text.layers}
        texts = filled(TextTower(design, **sizes, heads=text.heads, length=model.embed_dim), state)
    view = ClipView(
        side=vision.image_size,
        squash=theirs.resize_mode == "squash",
        interpolation=theirs.interpolation,
        length=model.embed_dim,
    )
    return Clip(images, texts, tokenizer, view, release.source(path, "see the model's card"), config)


def _tokenizer(release: Release, words: int) -> Tokenizer:
    path = release.file("tokenizer.json")
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # it raises nothing narrower
        raise BundleError(f"cannot read {path} ({error}): download it again") from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if tokenizer.get_vocab_size() != words or tokenizer.encode("").ids != [words - 2, words - 1]:
        raise BundleError(f"{path} is not this model's tokenizer, whose last two of {words} tokens enclose each text")
    return tokenizer
