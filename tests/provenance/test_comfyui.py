import json

import pytest
from PIL import Image

from intake.pictures import encode, picture
from provenance.files import PARAMETERS, chunk, declared, png, png_with


def node(kind, **inputs):
    """An input written as "@key" is a link."""
    links = {name: [value[1:], 0] for name, value in inputs.items() if str(value).startswith("@")}
    return {"class_type": kind, "inputs": inputs | links, "is_changed": [float("nan")]}


def graph(latent="@empty", positive="@text", saved="@decode", **more):
    return json.dumps(
        {
            "model": node("CheckpointLoaderSimple", ckpt_name="a.safetensors"),
            "text": node("CLIPTextEncode", text="LoadImage", clip="@model"),
            "empty": node("EmptyLatentImage", width=512),
            "load": node("LoadImage", image="mine.png"),
            "encode": node("VAEEncode", pixels="@load", vae="@model"),
            "sample": node("KSampler", seed=1, model="@model", positive=positive, latent_image=latent),
            "decode": node("VAEDecode", samples="@sample", vae="@model"),
            "save": node("SaveImage", images=saved),
            **more,
        }
    )


def guided(model, **more):
    net = node("ControlNetLoader", control_net_name=model)
    apply = node("ControlNetApply", conditioning="@text", control_net="@net", image="@load")
    return graph(positive="@apply", net=net, apply=apply, **more)


def finished(kind, **inputs):
    return graph(saved="@last", last=node(kind, **inputs))


GRAPHS = {
    "from noise, with a loader left unused": (graph(), "generated"),
    "then upscaled": (finished("ImageUpscaleWithModel", upscale_model="@model", image="@decode"), "generated"),
    "sized like a picture": (
        graph(size=node("GetImageSize", image="@load"), empty=node("EmptyLatentImage", width="@size")),
        "generated",
    ),
    "posed like a picture": (guided("openpose.pth"), "generated"),
    "by a service": (finished("OpenAIDalle3", prompt="a cat", seed=1), "generated"),
    "saved by an add-on": (graph(save=node("SendToClient", images="@decode"), encode={}), "generated"),
    "saved by name": (graph(save=node("SaveAs", images="@decode", path="out.png")), "generated"),
    "with a preview of text": (graph(show=node("PreviewAny", source="@text")), "generated"),
    "img2img": (graph(latent="@encode"), "edit"),
    "from an add-on's picture": (graph(latent="@encode", load=node("FromPhotoshop")), "edit"),
    "from an add-on's latent": (graph(empty=node("Start", path="C:/mine.JPG")), "edit"),
    "from a saved latent": (graph(empty=node("LoadLatent", latent="a.latent")), "edit"),
    "an editing model": (
        graph(positive="@ref", ref=node("ReferenceLatent", conditioning="@text", latent="@encode")),
        "edit",
    ),
    "a tile ControlNet": (guided("control_v11f1e_sd15_tile.pth"), "edit"),
    "upscaler only": (finished("ImageUpscaleWithModel", upscale_model="@model", image="@load"), "edit"),
    "pasted on a picture": (finished("ImageCompositeMasked", destination="@load", source="@decode"), "edit"),
    "either of two files": (guided("openpose.pth", show=node("PreviewImage", images="@load")), "generated_or_edit"),
    "only resized": (finished("ImageScale", image="@load"), "other"),
    "a loop": (graph(latent="@decode"), None),
    "a missing node": (graph(latent="@gone"), None),
    "wrong shapes": (graph(load={"class_type": 3, "inputs": []}), None),
}


@pytest.mark.parametrize(("text", "declares"), GRAPHS.values(), ids=GRAPHS)
def test_graphs(text, declares):
    assert declared(png({"prompt": text})) == declares


def test_a_long_chain():
    steps = {str(number + 1): node("ImageScale", image=f"@{number}") for number in range(3000)}
    assert (
        declared(png({"prompt": graph(saved="@3000", **steps, **{"0": node("ImageScale", image="@decode")})}))
        == "generated"
    )


def test_the_graph_outweighs_an_add_ons_summary():
    assert declared(png({"parameters": PARAMETERS, "prompt": graph(latent="@encode")})) == "edit"


def test_a_screenshot_of_a_workflow_declares_nothing():
    assert declared(png({"workflow": json.dumps({"nodes": [{"type": "KSampler"}]})})) is None


def test_an_animated_png():
    assert declared(png_with(chunk(b"comf", f"prompt\0{graph()}".encode()), after_pixels=True)) == "generated"


@pytest.mark.parametrize(
    ("kind", "tag", "text"),
    [("WEBP", 272, "prompt:{}"), ("AVIF", 271, "Prompt: {}"), ("JPEG", 37510, '{{"prompt": {}}}')],
)
def test_in_exif(kind, tag, text):
    exif = Image.Exif()
    exif[tag] = text.format(graph())
    assert declared(encode(picture(), kind, exif=exif)) == "generated"
