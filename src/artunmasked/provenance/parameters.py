"""The settings that image generators save with their output. Prompts are passed over, and never returned."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from artunmasked.intake.metadata import COMMENT, HIDDEN, MAKE, MODEL
from artunmasked.provenance import comfyui
from artunmasked_client.results import Declaration, Declares

KEYWORDS = (
    "prompt",
    "parameters",
    "postprocessing",
    "invokeai_metadata",
    "sd-metadata",
    "Dream",
    "Software",
    "Comment",
)

Fields = Mapping[str, Any]
Finding = tuple[str, Declares] | None  # the tool, and what it declares

_MAX_SETTINGS_LENGTH = 20_000
_SETTING = re.compile(r'(?:^|, )(\w[\w /-]{0,60}): ("(?:\\.|[^\\"])*"|[^,]*)')
_SECOND_PASS = {"Hires upscale", "Hires upscaler", "Hires resize", "First pass size"}
_INITIAL_IMAGE = {"Mask blur", "Inpaint area", "Init image hash", "Init image size", "Image CFG scale"}
_POSTPROCESSED = re.compile(
    r"(?:^|, )(?:Postprocess upscaler: (?!None|Lanczos|Nearest)|(?:GFPGAN|CodeFormer) visibility: )"
)
_DREAM = re.compile(r'".*" -s ?\d+ -S ?\d+ ([^"]*)', re.DOTALL)


def declaration(texts: Mapping[str, str]) -> Declaration | None:
    """Return what a generator's own record declares."""
    fields = _fields(texts)
    # ComfyUI's graph goes first: its add-ons also write Automatic1111's text, and leave out what was loaded.
    for read in _comfyui, _invokeai, _novelai, _automatic1111, _fooocus:
        with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):  # JSON of some other shape
            if finding := read(fields):
                return Declaration(standard="parameters", tool=finding[0], declares=finding[1])
    return None


def _fields(texts: Mapping[str, str]) -> Fields:
    """Name every text as it would be named in a PNG. Other formats have only a few places to put them."""
    fields: dict[str, Any] = {}
    for name in HIDDEN, COMMENT:
        if text := texts.get(name):
            whole = _object(text)  # a ComfyUI graph, or all of a PNG's texts
            fields |= {"parameters": text, "prompt": whole, **whole}
    for name in MAKE, MODEL:
        label, _, graph = texts.get(name, "").partition(":")
        if label.lower() == "prompt":
            fields["prompt"] = graph
    return {**fields, **texts}


def _object(value: object) -> dict[str, Any]:
    """Return a JSON object, parsed if need be, or an empty one."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)  # not msgspec, since ComfyUI writes NaN
    return value if isinstance(value, dict) else {}


def _comfyui(fields: Fields) -> Finding:
    declares = comfyui.declares(_object(fields.get("prompt")))
    return ("ComfyUI", declares) if declares else None


def _invokeai(fields: Fields) -> Finding:
    if record := _object(fields.get("invokeai_metadata")):
        if not (mode := record.get("generation_mode")):
            return "InvokeAI", "edit" if "upscale_model" in record else "other"
        # Editing models take their picture as a reference, in a run that is otherwise text to image.
        references = [each["config"]["type"] for each in record.get("ref_images") or []]
        layers = [*(record.get("controlnets") or []), *record.get("canvas_v2_metadata", {}).get("controlLayers", [])]
        edited = {*references} - {"ip_adapter", "flux_redux"} or comfyui.KEEPS_PICTURE.search(str(layers))
        return "InvokeAI", "generated" if mode.endswith("txt2img") and not edited else "edit"
    if record := _object(fields.get("sd-metadata")):  # version 2
        return "InvokeAI", "generated" if record["image"].get("type") == "txt2img" else "edit"
    if command := _DREAM.fullmatch(fields.get("Dream", "")):  # version 1
        return "InvokeAI", "edit" if re.search(r"(?:^| )(?:-I|--init_img)", command[1]) else "generated"
    return None


def _novelai(fields: Fields) -> Finding:
    if fields.get("Software") != "NovelAI":
        return None
    record = _object(fields.get("Comment"))
    if request := record.get("request_type") or record.get("req_type"):
        return "NovelAI", "generated" if request == "PromptGenerateRequest" else "edit"
    if {"steps", "sampler", "seed"} <= record.keys():  # early files, which give `strength` whether it was used or not
        return "NovelAI", "edit" if "extra_noise_seed" in record else "generated"
    return None


def _automatic1111(fields: Fields) -> Finding:
    text = fields.get("parameters", "")
    # The last such line, since a prompt may quote another image's.
    _, found, rest = f"\n{text}".rpartition("\nSteps: ")
    line = f"Steps: {rest}".partition("\n")[0]
    settings = dict(_SETTING.findall(line[:_MAX_SETTINGS_LENGTH])) if found else {}
    if not (settings.get("Steps", "").isdigit() and "Seed" in settings and {"Sampler", "CFG scale"} & settings.keys()):
        touched = _POSTPROCESSED.search(fields.get("postprocessing", text))
        return ("Automatic1111", "edit") if touched else None
    version = settings.get("Version", "")
    tool = "Forge" if re.match(r"f\d|classic|neo", version) else "Automatic1111"
    if (
        ("Denoising strength" in settings and not _SECOND_PASS & settings.keys())
        or _INITIAL_IMAGE & settings.keys()
        or re.search("img2img|inpaint", settings.get("Operations", ""))
        or any(comfyui.KEEPS_PICTURE.search(value) for name, value in settings.items() if name.startswith("ControlNet"))
    ):
        return tool, "edit"
    if borrower := re.match("ComfyUI|Fooocus", version):  # they write the same text, whatever they started from
        return borrower[0], "generated_or_edit"
    return tool, "generated" if len(line) <= _MAX_SETTINGS_LENGTH else "generated_or_edit"


def _fooocus(fields: Fields) -> Finding:
    return (
        ("Fooocus", "generated_or_edit") if _object(fields.get("parameters"))["version"].startswith("Fooocus") else None
    )
