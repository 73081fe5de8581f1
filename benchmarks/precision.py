"""What each reduced precision does to embeddings and verdicts on real images, and how fast each engine is here."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import msgspec
import numpy as np
import onnx
import typer

from artunmasked import Screener
from artunmasked.bundle import Bundle
from artunmasked.default_bundle import find_bundle
from artunmasked.intake.prepare import prepare
from artunmasked.runtime.engines import ENGINES, FULL_PRECISION, REDUCED, REFERENCE, can_run, load_network
from artunmasked.runtime.network import EMBEDDER, TILE_ENCODER
from artunmasked.runtime.tuning import trials
from setting import files_below, indexed, machine

_ROUNDED = {"MatMul", "Gemm", "Conv", "Add", "Sub", "Mul", "Div", "Gelu", "Softmax", "LayerNormalization", "ReduceMean"}


def emulating_bf16(bundle: Bundle, folder: Path) -> Bundle:
    """Return a copy whose graphs round their matrices and the result of each operation to bf16."""
    shutil.copytree(bundle.folder, folder)
    hashes = dict(bundle.manifest.sha256)
    for name in (EMBEDDER, TILE_ENCODER):
        path = folder / f"{name}.onnx"
        model = onnx.load(path)
        floats = {value.name for value in model.graph.value_info if value.type.tensor_type.elem_type == 1}
        nodes = []
        for node in model.graph.node:
            nodes.append(node)
            if node.op_type in _ROUNDED and (output := node.output[0]) in floats:
                node.output[0] = f"{output}.exact"
                nodes.append(onnx.helper.make_node("Cast", node.output[:1], [f"{output}.bf16"], to=16))
                nodes.append(onnx.helper.make_node("Cast", [f"{output}.bf16"], [output], to=1))
        model.graph.ClearField("node")
        model.graph.node.extend(nodes)
        for tensor in model.graph.initializer:
            if tensor.data_type == 1 and len(tensor.dims) > 1:
                bits = onnx.numpy_helper.to_array(tensor).view(np.uint32)
                tensor.raw_data = ((bits + 0x8000) & 0xFFFF0000).astype(np.uint32).tobytes()
        onnx.save(model, path)
        hashes[path.name] = hashlib.sha256(path.read_bytes()).hexdigest()
    return Bundle(folder, msgspec.structs.replace(bundle.manifest, sha256=hashes))


def main(works: Path, uploads: list[Path], bundle: Path | None = None) -> None:
    """Index WORKS and screen UPLOADS in each precision. Where the CPU has no bf16, its rounding is emulated."""
    models, files = find_bundle(bundle), files_below(*uploads)
    squares = {"pixels": np.stack([prepare(file.read_bytes(), models.manifest.geometry).square for file in files])}
    print(machine())
    for name in (EMBEDDER, TILE_ENCODER):
        for trial in trials(models, name, list(ENGINES)):
            print(f"{name} on {trial.engine}: {trial.images_a_second:.1f} a second; probes: {trial.parity}")

    with indexed(models, files_below(works)) as gallery, tempfile.TemporaryDirectory() as scratch:
        runs = {engine: (models, engine) for engine in (FULL_PRECISION, *REDUCED) if can_run(models, EMBEDDER, engine)}
        if "openvino-bf16" not in runs:
            emulated = emulating_bf16(models, Path(scratch, "bf16"))
            runs["bf16, emulated"] = (emulated, REFERENCE)
            for name in (EMBEDDER, TILE_ENCODER):
                print(f"{name} in emulated bf16: probes: {trials(emulated, name, [REFERENCE])[0].parity}")
        expected = None
        for label, (graphs, engine) in runs.items():
            embeddings = load_network(graphs, EMBEDDER, engine)(squares)["embedding"][:, 0]
            with Screener(gallery, graphs, engine=engine) as screener:
                results = list(screener.screen_many(files))
            verdicts = np.array([result.verdict for result in results])
            odds = np.array([result.ai.probability for result in results if result.ai]).clip(1e-3, 1 - 1e-3)
            logits = np.log(odds / (1 - odds))
            expected = expected or (embeddings, verdicts, logits)
            cosines = (embeddings * expected[0]).sum(axis=1) / np.linalg.norm(embeddings, axis=1)
            print(
                f"{label}: cosine mean {cosines.mean():.4f}, worst {cosines.min():.4f}; "
                f"logit shift {np.abs(logits - expected[2]).mean():.3f}; "
                f"same verdict on {(verdicts == expected[1]).sum()} of {len(files)}"
            )


if __name__ == "__main__":
    typer.run(main)
