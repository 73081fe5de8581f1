"""Images with metadata, written as the tools write it."""

import struct
import zlib

from PIL import Image

from artunmasked.intake.decode import decode
from artunmasked.provenance.declarations import read_declarations
from intake.pictures import encode, picture

SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/"
SETTINGS = "Steps: 20, Sampler: Euler a, CFG scale: 7, Seed: 1, Size: 512x512, Model: 上海"
PARAMETERS = f"a secret 画\nNegative prompt: blurry\n{SETTINGS}"


def read(data):
    return read_declarations(data, decode(data).metadata)


def declared(data):
    """What the file's one declaration says, if it has one."""
    (declares,) = [each.declares for each in read(data)] or [None]
    return declares


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def png_with(chunks, *, after_pixels=False):
    plain = encode(picture(), "PNG")
    at = -12 if after_pixels else 33
    return plain[:at] + chunks + plain[at:]


def png(texts):
    return png_with(b"".join(chunk(b"tEXt", f"{key}\0{text}".encode()) for key, text in texts.items()))


def user_comment(content):
    tags = Image.Exif()
    tags[34665] = {37510: content}
    return tags.tobytes()


def xmp(attributes="", children=""):
    return (
        '<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:i="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" xmlns:o="urn:other" '
        f'{attributes}>{children}</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    )


GENERATED_XMP = xmp(f'i:DigitalSourceType="{SOURCE_TYPE}trainedAlgorithmicMedia" i:AISystemUsed="Dreamer"')
