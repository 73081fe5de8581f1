import gzip
import json
import random
import zlib

import numpy as np
import pytest
from PIL import Image

from artunmasked.intake.decode import decode
from artunmasked.intake.metadata import MAX_TEXT_BYTES
from artunmasked_client import Declaration
from intake.pictures import encode, picture
from provenance.files import PARAMETERS, SETTINGS, chunk, declared, png, png_with, read, user_comment

EXPECTED = [Declaration(standard="parameters", declares="generated", tool="Automatic1111")]
EXIF = user_comment(b"UNICODE\0" + PARAMETERS.encode("utf-16-be"))
TEXT = PARAMETERS.encode()
CHUNKS = {
    "tEXt": chunk(b"tEXt", b"parameters\0caf\xe9 " + TEXT),
    "zTXt": chunk(b"zTXt", b"parameters\0\0" + zlib.compress(TEXT)),
    "iTXt": chunk(b"iTXt", b"parameters\0\0\0en\0\0" + TEXT),
    "packed iTXt": chunk(b"iTXt", b"parameters\0\1\0\0\0" + zlib.compress(TEXT)),
    "eXIf": chunk(b"eXIf", EXIF[6:]),
}


def novelai(**comment):
    return {"Software": "NovelAI", "Comment": json.dumps({"steps": 28, "sampler": "k_euler", "seed": 1, **comment})}


def invokeai(**record):
    return {"invokeai_metadata": json.dumps(record)}


def with_hidden(signature, content, bits=None):
    payload = signature + (bits or 8 * len(content)).to_bytes(4, "big") + content
    alpha = np.full(96 * 64, 255, np.uint8)
    alpha[: 8 * len(payload)] = 254 + np.unpackbits(np.frombuffer(payload, np.uint8))
    return Image.fromarray(np.dstack([picture(), alpha.reshape(96, 64).T]))


@pytest.mark.parametrize("after_pixels", [False, True])
@pytest.mark.parametrize("text", CHUNKS.values(), ids=CHUNKS)
def test_every_kind_of_png_text(text, after_pixels):
    data = png_with(text, after_pixels=after_pixels)
    assert read(data) == EXPECTED
    assert np.array_equal(decode(data).pixels, picture())


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF", "HEIF"])
def test_an_exif_user_comment(kind):
    assert read(encode(picture(), kind, exif=EXIF)) == EXPECTED


def test_a_gif_comment():
    assert read(encode(picture(), "GIF", comment=PARAMETERS)) == EXPECTED


def test_novelai_in_webp():
    exif = user_comment(b"ASCII\0\0\0" + json.dumps(novelai(request_type="PromptGenerateRequest")).encode())
    assert declared(encode(picture(), "WEBP", exif=exif)) == "generated"


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_text_hidden_in_alpha(kind):
    assert read(encode(with_hidden(b"stealth_pnginfo", TEXT), kind)) == EXPECTED
    packed = gzip.compress(json.dumps(novelai(request_type="Img2ImgRequest")).encode())
    assert declared(encode(with_hidden(b"stealth_pngcomp", packed), kind)) == "edit"
    assert declared(encode(with_hidden(b"stealth_pngcomp", b"junk", bits=2**32 - 1), kind)) is None


@pytest.mark.parametrize(
    ("more", "declares"),
    [
        ("Denoising strength: 0.4, Hires upscale: 2, Hires upscaler: Latent", "generated"),
        ("ADetailer denoising strength: 0.4, ADetailer mask blur: 4", "generated"),
        ('ControlNet 0: "Module: openpose, Model: pose, Denoising strength: 1"', "generated"),
        ("Denoising strength: 0.4", "edit"),
        ("Denoising strength: 0.4, Hires upscale: 2, Mask blur: 4", "edit"),
        ('ControlNet 0: "Module: inpaint_only, Model: fill"', "edit"),
        ("Operations: img2img; upscale", "edit"),
        ("Version: ComfyUI", "generated_or_edit"),
        ("Version: Fooocus v2.5", "generated_or_edit"),
        (f"Lora: {'x' * 30_000}, Denoising strength: 0.4", "generated_or_edit"),
    ],
    ids=lambda value: value[:40],
)
def test_automatic1111_settings(more, declares):
    assert declared(png({"parameters": f"{PARAMETERS}, {more}"})) == declares


UPSCALED = "Postprocess upscale by: 2, Postprocess upscaler: "
KONTEXT = [{"config": {"type": "flux_kontext_reference_image"}}]
RECORDS = {
    "no prompt": ({"parameters": SETTINGS}, "generated"),
    "quoted settings": ({"parameters": f"{SETTINGS}\n{SETTINGS}, Denoising strength: 0.3"}, "edit"),
    "upscaled": ({"postprocessing": f"{UPSCALED}R-ESRGAN 4x+"}, "edit"),
    "generated, then upscaled": ({"parameters": PARAMETERS, "postprocessing": f"{UPSCALED}ESRGAN"}, "generated"),
    "resized": ({"postprocessing": f"{UPSCALED}Lanczos"}, None),
    "novelai": (novelai(request_type="PromptGenerateRequest"), "generated"),
    "novelai inpaint": (novelai(request_type="NativeInfillingRequest"), "edit"),
    "novelai colourise": (novelai(req_type="colorize"), "edit"),
    "early novelai": (novelai(strength=0.7), "generated"),
    "invokeai": (invokeai(generation_mode="sdxl_txt2img"), "generated"),
    "invokeai inpaint": (invokeai(generation_mode="flux_inpaint"), "edit"),
    "invokeai kontext": (invokeai(generation_mode="flux_txt2img", ref_images=KONTEXT), "edit"),
    "invokeai tile": (invokeai(generation_mode="txt2img", controlnets=[{"control_model": {"name": "tile"}}]), "edit"),
    "invokeai upscale": (invokeai(upscale_model={}), "edit"),
    "invokeai canvas": (invokeai(canvas_v2_metadata={}), "other"),
    "invokeai 2": ({"sd-metadata": '{"image": {"type": "txt2img"}}'}, "generated"),
    "invokeai 2 img2img": ({"sd-metadata": '{"image": {"type": "img2img"}}'}, "edit"),
    "invokeai 1": ({"Dream": '"a -I cat" -s 50 -S 12 -W 512 -A k_lms'}, "generated"),
    "invokeai 1 img2img": ({"Dream": '"a cat" -s 50 -S 12 -W 512 -I cat.png'}, "edit"),
    "fooocus": ({"parameters": '{"version": "Fooocus v2.5"}'}, "generated_or_edit"),
    "caption": ({"Comment": "Drawn by hand: no ComfyUI or NovelAI", "Description": PARAMETERS}, None),
    "caption as software": ({"Software": "NovelAI", "Comment": "is what I never use"}, None),
    "fractal program": ({"parameters": "Steps: 500, Seed: 3, Size: 800x600, Zoom: 2"}, None),
    "ray tracer": ({"parameters": '{"sampler": "halton", "steps": 64, "seed": 1}'}, None),
    "drawing prompt": ({"prompt": "Day 3: boots", "Dream": "I was flying"}, None),
    "wrong shapes": (invokeai(generation_mode=3) | {"sd-metadata": '{"image": 1}', "prompt": "[1]"}, None),
    "deep": (dict.fromkeys(["prompt", "parameters", "invokeai_metadata"], '{"a":' * 100_000), None),
    "huge": ({"parameters": "x" * MAX_TEXT_BYTES + PARAMETERS}, None),
}


@pytest.mark.parametrize(("texts", "declares"), RECORDS.values(), ids=RECORDS)
def test_records(texts, declares):
    assert declared(png(texts)) == declares


def test_text_that_inflates_without_end_is_passed_over():
    packed = zlib.compress(bytes(2 * MAX_TEXT_BYTES))
    bombs = chunk(b"zTXt", b"prompt\0\0" + packed) + chunk(b"iTXt", b"Comment\0\1\0\0\0" + packed)
    assert read(png_with(bombs * 500 + CHUNKS["tEXt"])) == EXPECTED


def test_damaged_metadata_is_no_failure():
    chance = random.Random(0)
    for whole in list(CHUNKS.values()) * 60:
        kind, content, at = whole[4:8], whole[8:-4], chance.randrange(60)
        damaged = content[:at] + chance.choice([b"", chance.randbytes(2) + content[at + 2 :]])
        assert read(png_with(chunk(kind, damaged))) in ([], EXPECTED)
