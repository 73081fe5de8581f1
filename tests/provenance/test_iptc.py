import pytest

from artunmasked_client import Declaration
from intake.pictures import encode, picture
from provenance.files import GENERATED_XMP, SOURCE_TYPE, chunk, declared, png, png_with, read, xmp

GENERATED = f"{SOURCE_TYPE}trainedAlgorithmicMedia"
EXPECTED = [Declaration(standard="iptc", declares="generated", tool="Dreamer")]


def declares(packet):
    return declared(png({"XML:com.adobe.xmp": packet}))


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF", "HEIF", "TIFF"])
def test_every_format(kind):
    packet = GENERATED_XMP.encode()
    assert (
        read(encode(picture(), kind, **{"tiffinfo": {700: packet}} if kind == "TIFF" else {"xmp": packet})) == EXPECTED
    )


@pytest.mark.parametrize("after_pixels", [False, True])
def test_png(after_pixels):
    text = chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + GENERATED_XMP.encode())
    assert read(png_with(text, after_pixels=after_pixels)) == EXPECTED


@pytest.mark.parametrize(
    "element",
    [
        f"<i:DigitalSourceType>\n  {GENERATED}\n</i:DigitalSourceType>",
        f'<i:DigitalSourceType rdf:resource="{GENERATED.replace("http", "https")}"/>',
        f"<i:DigitalSourceType> <rdf:Bag><rdf:li>{GENERATED}</rdf:li></rdf:Bag></i:DigitalSourceType>",
        "<i:DigitalSourceFileType>trainedAlgorithmicMedia</i:DigitalSourceFileType>",
    ],
)
def test_every_way_to_write_it(element):
    assert declares(xmp(children=element)) == "generated"


@pytest.mark.parametrize(
    ("source_type", "meaning"),
    [
        ("compositeWithTrainedAlgorithmicMedia", "edit"),
        ("compositeSynthetic", "ingredient"),
        ("digitalCapture", "capture"),
        ("algorithmicMedia", "other"),
        ("algorithmicallyEnhanced", "other"),
    ],
)
def test_other_source_types(source_type, meaning):
    assert declares(xmp(f'i:DigitalSourceType="{SOURCE_TYPE}{source_type}"')) == meaning


def test_a_placed_files_metadata_is_an_ingredient():
    pantry = (
        f'<o:Pantry><rdf:Bag><rdf:li><rdf:Description i:DigitalSourceType="{GENERATED}"/></rdf:li></rdf:Bag></o:Pantry>'
    )
    assert declares(xmp(children=pantry)) == "ingredient"


NO_DECLARATIONS = {
    "caption": xmp(children=f"<o:description>Not DigitalSourceType {GENERATED}, nor Midjourney</o:description>"),
    "other namespace": xmp(f'o:DigitalSourceType="{GENERATED}"'),
    "comment": xmp(children=f"<!-- <i:DigitalSourceType>{GENERATED}</i:DigitalSourceType> -->"),
    "cut": GENERATED_XMP[:-60],
    "entity": f'<!DOCTYPE x [<!ENTITY e "{GENERATED}">]>' + xmp('i:DigitalSourceType="&e;"'),
    "unknown encoding": '<?xml version="1.0" encoding="nonsense"?><DigitalSourceType/>',
    "deep": "<DigitalSource>" * 50_000 + "</DigitalSource>" * 50_000,
}


@pytest.mark.parametrize("packet", NO_DECLARATIONS.values(), ids=NO_DECLARATIONS)
def test_what_is_no_declaration(packet):
    assert declares(packet) is None
