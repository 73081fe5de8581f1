import os
import random
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from artunmasked.intake.containers import png_chunks
from artunmasked.provenance import manifests
from artunmasked.provenance.declarations import declared_generated
from artunmasked_client import Declaration
from intake.pictures import FORMATS, encode, picture
from provenance.files import GENERATED_XMP, PARAMETERS, chunk, declared, png, png_with, read
from provenance.signing import action, signed

GENERATE = action("created", "trainedAlgorithmicMedia", softwareAgent={"name": "Dreamer"})
OPEN = action("opened", uses=0)
FILL = action("edited", "compositeWithTrainedAlgorithmicMedia")
PAINT = action("created", "digitalCreation")
PLAIN = encode(picture(seed=1), "PNG")


@pytest.fixture(scope="module")
def generated():
    return signed(GENERATE, image=PLAIN)


def manifest_of(data):
    return next(bytes(content) for kind, content in png_chunks(data) if kind == b"caBX")


@pytest.mark.parametrize("kind", [kind for kind in FORMATS if kind != "BMP"])
def test_a_generated_image_in_every_format(kind):
    assert read(signed(GENERATE, kind=kind)) == [
        Declaration(
            standard="c2pa", declares="generated", tool="Dreamer", signature="valid", claimed_signer="Test studio"
        )
    ]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_without_a_manifest_never_reaches_the_library(kind, monkeypatch):
    monkeypatch.delattr(manifests.c2pa, "Reader")
    assert read(encode(picture(), kind)) == []


@pytest.mark.parametrize(
    ("source_type", "declares"),
    [
        ("digitalCapture", "capture"),
        ("algorithmicMedia", "other"),
        ("digitalCreation", "other"),
        ("compositeWithTrainedAlgorithmicMedia", "edit"),
        ("compositeSynthetic", "ingredient"),
    ],
)
def test_other_origins(source_type, declares):
    assert declared(signed(action("created", source_type))) == declares


@pytest.mark.parametrize(
    ("step", "declares"),
    [
        (action("converted"), "generated"),
        (action("resized"), "generated"),
        (action("watermarked.unbound"), "generated"),
        (action("edited", "composite", description="Added visible watermark"), "generated"),
        (FILL, "generated"),
        (action("drawing"), "ingredient"),
        (action("edited"), "ingredient"),
    ],
)
def test_what_is_done_to_a_generated_parent(generated, step, declares):
    child = signed(OPEN, step, ingredients=[("parentOf", generated)])
    assert declared(child) == declares
    assert declared(signed(OPEN, action("transcoded"), ingredients=[("parentOf", child)])) == declares


@pytest.mark.parametrize("step", [FILL, action("edited", "trainedAlgorithmicMedia")])
def test_a_generator_working_on_someones_picture_is_an_edit(step):
    for parent in PLAIN, signed(action("created", "digitalCapture")):
        edited = signed(OPEN, step, ingredients=[("parentOf", parent)])
        assert declared(edited) == "edit"
    assert declared(signed(OPEN, action("resized"), ingredients=[("parentOf", edited)])) == "edit"


def test_a_mixture_is_not_wholly_generated(generated):
    place = action("placed", uses=1)
    assert declared(signed(PAINT, action("placed", uses=0), ingredients=[("componentOf", generated)])) == "ingredient"
    assert declared(signed(OPEN, place, ingredients=[("parentOf", PLAIN), ("componentOf", generated)])) == "ingredient"
    assert declared(signed(OPEN, place, ingredients=[("parentOf", generated), ("componentOf", PLAIN)])) == "ingredient"


def test_a_picture_given_as_a_prompt_is_not_part_of_the_result(generated):
    assert declared(signed(GENERATE, ingredients=[("inputTo", PLAIN)])) == "generated"
    assert declared(signed(PAINT, ingredients=[("inputTo", generated)])) == "other"


def test_a_manifest_without_actions_is_a_mere_wrapper_only_from_chatgpt(generated):
    (wrapped,) = read(signed(ingredients=[("componentOf", generated)], organisation="OpenAI"))
    assert (wrapped.declares, wrapped.signature) == ("generated", "intact")
    assert declared(signed(ingredients=[("componentOf", generated)])) == "ingredient"


def test_a_manifest_moved_to_another_picture_does_not_accuse(generated):
    moved = png_with(chunk(b"caBX", manifest_of(generated)))
    assert [each.signature for each in read(moved)] == ["invalid"]
    assert not declared_generated(read(moved))
    assert not declared_generated(read(signed(OPEN, action("resized"), ingredients=[("parentOf", moved)])))


@pytest.mark.parametrize("word", [b"Dreamer", b"Editor"])  # in an assertion, and in the claim
def test_an_altered_manifest_is_invalid(generated, word):
    assert [each.signature for each in read(generated.replace(word, word.upper()))] == ["invalid"]


def test_no_manifest_outweighs_another_declaration():
    camera = signed(action("created", "digitalCapture"), image=png({"parameters": PARAMETERS}))
    assert [each.declares for each in read(camera)] == ["capture", "generated"]
    assert declared_generated(read(camera))


def test_a_damaged_manifest_is_no_failure(generated):
    manifest, chance = manifest_of(generated), random.Random(0)
    for _ in range(60):
        at = chance.randrange(1500)
        damaged = manifest[:at] + chance.choice([b"", chance.randbytes(4) + manifest[at + 4 :]])
        assert not declared_generated(read(png_with(chunk(b"caBX", damaged))))


def test_names_and_work_are_bounded():
    (long,) = read(signed(action("created", "trainedAlgorithmicMedia", softwareAgent="x" * 50_000)))
    assert long.tool == "x" * 100
    (crowded,) = read(signed(GENERATE, ingredients=[("inputTo", PLAIN)] * 1000))
    assert crowded.signature == "invalid"


def test_threads_may_read_at_once(generated):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, [generated] * 16)) == [read(generated)] * 16


def test_nothing_that_a_file_names_is_fetched(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)  # or a request would go unseen
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/named"
        entity = f'<!DOCTYPE x SYSTEM "{url}" [<!ENTITY e SYSTEM "{url}">]><x>&e;{GENERATED_XMP}</x>'
        # The marker in its comment sends the second file to the library, which finds only the address.
        marked = encode(picture(), "JPEG", comment="jumdc2pa")
        files = [
            signed(GENERATE, remote=url),
            signed(GENERATE, remote=url, kind="JPEG", image=marked),
            signed(GENERATE, ocsp=url),
            png({"XML:com.adobe.xmp": entity}),
        ]
        reading = pool.submit(lambda: [[each.signature for each in read(file)] for file in files])
        try:
            assert reading.result(timeout=60) == [[], ["invalid"], ["valid"], []]
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept()
        finally:
            listener.close()  # frees a reader that is waiting for an answer


def test_the_native_library_is_not_taken_from_the_working_directory(tmp_path):
    shutil.copy(msgspec._core.__file__, tmp_path / manifests._LIBRARY)  # c2pa would fail on any other library
    environment = {name: value for name, value in os.environ.items() if name != "C2PA_LIBRARY_NAME"}
    command = [sys.executable, "-c", "import artunmasked.provenance.manifests"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
