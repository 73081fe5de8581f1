"""Follow a ComfyUI graph, to see whether its output began as noise or as a picture from outside.

Add-ons bring thousands of node types, so nodes are told by the conventions of their names and inputs. Pixels that
no sampler made count as loaded, which errs towards an edit and away from an accusation.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

from artunmasked_client.results import Declares

# A ControlNet of these kinds reproduces its picture. Others take only a pose, a depth map or outlines from it.
KEEPS_PICTURE = re.compile(r"tile|inpaint|repaint|upscal|recolor|ip2p", re.IGNORECASE)

_MAX_NODES = 10_000
_LOADER = re.compile(r"load.{0,20}(?:image|latent|video)|(?:image|latent|video).{0,20}load", re.IGNORECASE)
_PICTURE_FILES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".psd")
_WRITER = re.compile(r"save|preview", re.IGNORECASE)
_GUIDE = re.compile(r"control.?net|clip.?vision|ip.?adapter", re.IGNORECASE)
_PICTURE_INPUT = re.compile(r"(?!latent)(?:.*_)?(?:images?|img|photo|pixels|source|destination)(?:_?\w)?")
_PLAIN_INPUT = re.compile(r"width|height|batch_size|text(?:_[gl])?|filename.*")


@dataclass(frozen=True)
class _History:
    """What went into a node's output."""

    sampled: bool
    loaded: bool
    upscaled: bool  # by a model


def declares(graph: Mapping[str, Any]) -> Declares | None:
    """Return what a graph declares, or None if it is not ComfyUI's. Raises `ValueError` if it has a loop."""
    nodes = {key: node for key, node in graph.items() if isinstance(node, dict) and "class_type" in node}
    if not 0 < len(nodes) <= _MAX_NODES:
        return None
    links = {key: _links(node) for key, node in nodes.items()}
    copying = any(_copies_its_guide(node) for node in nodes.values())
    histories: dict[str, _History] = {}
    for key in TopologicalSorter({key: links[key].values() for key in nodes}).static_order():
        kind, inputs = nodes[key]["class_type"], nodes[key]["inputs"]
        guide = not copying and _GUIDE.search(kind)
        sampled = bool("sampler" in kind.lower() and links[key]) or {"prompt", "seed"} <= inputs.keys()  # or a service
        loaded, upscaled = _loads(nodes[key]), "upscale_model" in inputs
        for name, source in links[key].items():
            picture, history = _PICTURE_INPUT.fullmatch(name), histories[source]
            if _PLAIN_INPUT.fullmatch(name) or (guide and picture):
                continue
            foreign = picture and not history.sampled and not nodes[source]["class_type"].startswith("Empty")
            sampled |= history.sampled
            loaded |= history.loaded or bool(foreign)
            upscaled |= history.upscaled
        histories[key] = _History(sampled, loaded, upscaled)

    # Every file from a run holds the whole graph, and does not say which node wrote it.
    written: set[Declares] = {
        _meaning(histories[key])
        for key, node in nodes.items()
        if _WRITER.search(node["class_type"]) and any("image" in name for name in links[key])
    }
    if not written:  # by an add-on with a name of its own
        used = {source for sources in links.values() for source in sources.values()}
        written = {_meaning(histories[key]) for key in nodes.keys() - used if links[key]}
    if len(written) > 1:
        return "generated_or_edit" if "generated" in written else "edit"
    return written.pop() if written else None


def _links(node: Mapping[str, Any]) -> dict[str, str]:
    """Return the node that feeds each input. A link is written as that node's key and the number of an output."""
    return {
        name: value[0]
        for name, value in node["inputs"].items()
        if isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], int)
    }


def _loads(node: Mapping[str, Any]) -> bool:
    names_a_file = any(str(value).lower().endswith(_PICTURE_FILES) for value in node["inputs"].values())
    return bool(_LOADER.search(node["class_type"])) or (names_a_file and not _links(node))


def _copies_its_guide(node: Mapping[str, Any]) -> bool:
    return bool(_GUIDE.search(node["class_type"]) and KEEPS_PICTURE.search(str(node)))


def _meaning(history: _History) -> Declares:
    if history.sampled and not history.loaded:
        return "generated"
    return "edit" if history.sampled or history.upscaled else "other"
