"""Imitate a picture with a diffusion model, as the paper made its imitation set."""

import inspect
import os
import threading

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the library is imported

import diffusers
import torch
import transformers
from PIL import Image

from artunmasked_client import ArtUnmaskedError

# Stable Diffusion takes sides that are multiples of 8, and its transformer successors multiples of 16.
_GRID = 16


class DiffusionError(ArtUnmaskedError):
    """A diffusion model cannot be loaded or run."""

    code = "diffusion"


class Img2Img:
    """A diffusers pipeline from the Hugging Face hub or a folder, on CUDA if there is any. Threads may share it."""

    def __init__(self, model: str, *, prompt: str, steps: int) -> None:
        self._model, self._prompt, self._steps = model, prompt, steps
        self._turn = threading.Lock()  # the scheduler keeps its place in the pipeline
        for library in (diffusers, transformers):
            library.logging.disable_progress_bar()
        cuda = torch.cuda.is_available()
        try:
            pipeline = diffusers.AutoPipelineForImage2Image.from_pretrained(
                model,
                use_safetensors=True,
                trust_remote_code=False,
                low_cpu_mem_usage=diffusers.utils.is_accelerate_available(),
            )
            latent_side = getattr(pipeline, "default_sample_size", None) or pipeline.unet.config.sample_size
            self._side = latent_side * pipeline.vae_scale_factor
            self._pipeline = pipeline.to("cuda", torch.float16) if cuda else pipeline
        except Exception as error:  # the failures of the hub and of the loaders share no base class
            raise DiffusionError(
                f"cannot load the diffusion model {model}: name one that diffusers can run as img2img, on the hub or "
                f"in a folder, with safetensors weights and no code of its own ({' '.join(str(error).split())})"
            ) from error
        self._pipeline.set_progress_bar_config(disable=True)

    def repaint(self, picture: Image.Image, seed: int, *, strength: float) -> Image.Image:
        """Return the picture noised and denoised, in its own shape and at the area that the model was trained on."""
        scale = self._side / (picture.width * picture.height) ** 0.5
        width, height = (_GRID * max(1, round(side * scale / _GRID)) for side in picture.size)
        # Pipelines that take a size would otherwise make a square.
        size = {"width": width, "height": height} if "width" in inspect.signature(self._pipeline).parameters else {}
        try:
            with self._turn:
                made = self._pipeline(
                    prompt=self._prompt,
                    image=picture.resize((width, height), Image.Resampling.LANCZOS),
                    strength=strength,
                    num_inference_steps=self._steps,
                    generator=torch.Generator().manual_seed(seed),  # on the CPU: the same noise for every device
                    **size,
                )
        except (RuntimeError, ValueError) as error:
            raise DiffusionError(f"the diffusion model {self._model} could not run: {error}") from error
        imitation: Image.Image = made.images[0]
        return imitation
