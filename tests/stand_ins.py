"""A bundle whose embedder and tile encoder are random linear maps: the real server at a fraction of the cost."""

import hashlib
import math
import shutil

import msgspec
import numpy as np
import onnx
from msgspec.structs import replace
from onnx import TensorProto, helper, numpy_helper

from artunmasked.bundle import MANIFEST, Bundle, short_hash

ENGINE = "onnxruntime-fp32"
CELLS = 4  # a side


def stand_in_bundle(bundle, folder, seed):
    """Each seed makes another encoder, with a fingerprint of its own. The AI labels mean nothing."""
    shutil.copytree(bundle.folder, folder, ignore=shutil.ignore_patterns("embedder*", "tile_encoder*"))
    manifest, random, hashes = bundle.manifest, np.random.default_rng(seed), {}
    for name in ("embedder", "tile_encoder"):
        spec = manifest.networks[name]
        (folder / spec.files["fp32"]).write_bytes(graph := linear_graph(spec, random))
        hashes[spec.files["fp32"]] = hashlib.sha256(graph).hexdigest()
    name = short_hash(hashes)
    # To a random encoder every work is promising, so matching is cut down to the nearest one.
    matching = replace(manifest.policy.matching, panels=0, candidates=1, min_promise=0.5, keypoints_from=1)
    policy = replace(manifest.policy, matching=matching)
    changed = replace(manifest, version=name, fingerprint=name, policy=policy, sha256=manifest.sha256 | hashes)
    (folder / MANIFEST).write_bytes(msgspec.json.encode(changed))
    return Bundle.open(folder)


def linear_graph(spec, random):
    side = spec.inputs["pixels"].shape[0]
    constants = {"grey": np.float32(128)}
    nodes = [
        helper.make_node("Cast", ["pixels"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Sub", ["floats", "grey"], ["centred"]),
        helper.make_node("Transpose", ["centred"], ["planes"], perm=[0, 3, 1, 2]),
    ]
    for name, output in spec.outputs.items():
        # Each patch is a map of its own cells, and any other output of the whole picture's.
        grid = math.isqrt(output.shape[0]) if name == "patches" else 1
        width = math.prod(output.shape) // grid**2
        constants[f"{name}/size"] = np.array([grid * CELLS] * 2)
        constants[f"{name}/weights"] = random.normal(0, 0.02, (width, 3, CELLS, CELLS)).astype(np.float32)
        constants[f"{name}/shape"] = np.array([-1, *output.shape])
        nodes += [
            helper.make_node("Resize", ["planes", "", "", f"{name}/size"], [f"{name}/cells"], axes=[2, 3]),
            helper.make_node("Conv", [f"{name}/cells", f"{name}/weights"], [f"{name}/maps"], strides=[CELLS] * 2),
            helper.make_node("Transpose", [f"{name}/maps"], [f"{name}/rows"], perm=[0, 2, 3, 1]),
            helper.make_node("Reshape", [f"{name}/rows", f"{name}/shape"], [name]),
        ]
    graph = helper.make_graph(
        nodes,
        "stand-in",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["batch", side, side, 3])],
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, ["batch", *o.shape]) for n, o in spec.outputs.items()],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    onnx.checker.check_model(model)
    return model.SerializeToString()
