"""Captions by BLIP, and sentence vectors to compare them by."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the library is imported

import numpy as np
import torch
import transformers
from PIL import Image

from artunmasked.arrays import Floats, Pixels
from artunmasked_client import ArtUnmaskedError

SENTENCES = "sentence-transformers/all-MiniLM-L6-v2"
_MOST_TOKENS = 30


class CaptionError(ArtUnmaskedError):
    """A captioning model cannot be loaded."""

    code = "captions"


class Blip:
    """A BLIP captioner and a sentence encoder, each from the Hugging Face hub or a folder. Threads may share it."""

    def __init__(self, model: str, sentences: str = SENTENCES) -> None:
        transformers.logging.disable_progress_bar()
        with _loading(model):
            self._processor = transformers.BlipProcessor.from_pretrained(model)
            self._blip = _with_all_weights(transformers.BlipForConditionalGeneration, model)
        with _loading(sentences):
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(sentences, trust_remote_code=False)
            self._encoder = _with_all_weights(transformers.AutoModel, sentences)
        weights = hashlib.sha256()
        for parameter in (*self._blip.parameters(), *self._encoder.parameters()):
            weights.update(parameter.detach().contiguous().numpy())
        # Not by their paths: a calibration has to know the same weights in another folder.
        self.name = f"BLIP {weights.hexdigest()[:16]}"

    @torch.inference_mode()
    def caption(self, image: Pixels) -> str:
        inputs = self._processor(images=Image.fromarray(image), return_tensors="pt")
        tokens = self._blip.generate(**inputs, max_new_tokens=_MOST_TOKENS, do_sample=False)
        return str(self._processor.decode(tokens[0], skip_special_tokens=True)).strip()

    @torch.inference_mode()
    def embed(self, sentence: str) -> Floats:
        tokens = self._encoder(**self._tokenizer(sentence, return_tensors="pt")).last_hidden_state[0]
        return np.asarray(tokens.mean(dim=0).numpy(), np.float32)


def _with_all_weights(kind: "type[transformers.PreTrainedModel]", model: str) -> "transformers.PreTrainedModel":
    """The library would fill what a checkpoint lacks with random numbers."""
    network, report = kind.from_pretrained(
        model, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
    )
    if missing := report["missing_keys"]:
        raise ValueError(f"it lacks {len(missing)} of the weights")
    return network


@contextmanager
def _loading(model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the failures of the hub and of the loaders share no base class
        raise CaptionError(
            f"cannot load {model} for captions ({' '.join(str(error).split())}): name a model on the Hugging Face "
            "hub, such as Salesforce/blip-image-captioning-base, or a folder that holds one"
        ) from error
