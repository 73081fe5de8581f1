"""The evidence behind an answer to whether an upload was generated."""

from dataclasses import replace

from artunmasked.bundle import Bundle
from artunmasked.case import Case
from artunmasked.detection.detector import Detector
from artunmasked.intake.prepare import Prepared
from artunmasked.policy import DetectionPolicy
from artunmasked.runtime.network import EMBEDDER, TILE_ENCODER, Networks
from artunmasked_client.comparisons import Origin, Subject


def find_origin(name: str, upload: Prepared, bundle: Bundle, networks: Networks, policy: DetectionPolicy) -> Origin:
    """Assess an upload as screening does, and then as if each of its tiles were the only one."""
    embedded = networks[EMBEDDER]({"pixels": upload.square[None]})
    features = networks[TILE_ENCODER]({"pixels": upload.tiles})["features"]
    whole = Case(
        source=name,
        uploader=None,
        upload=upload,
        embedding=embedded["embedding"][0],
        patches=embedded["patches"][0],
        first_tile=features[0],
    )
    alone = [
        replace(whole, upload=replace(upload, tiles=tile[None]), first_tile=row)
        for tile, row in zip(upload.tiles, features, strict=True)
    ]
    ai, *tiles = Detector(networks, bundle.manifest.geometry, policy).assess([whole, *alone])
    return Origin(
        upload=Subject(source=name, sha256=upload.sha256), ai=ai, tile_scores=[tile.probability for tile in tiles]
    )
