"""Check and time everything that needs a GPU. THIS HAS NEVER RUN ON ONE.

    python benchmarks/gpu.py [--bundle DIR] [--images DIR] [--wheels DIR]

It runs from the checkout, installs nothing outside a temporary folder, and needs no network.
"""

import os
import subprocess
import sys
import tempfile
import time
from importlib.machinery import PathFinder
from pathlib import Path

import typer

HERE = Path(__file__).resolve().parent
SOURCES = [HERE.parent / folder for folder in ("src", "client", "export", "sparse_ops")]
NETWORKS = "cupy torch onnx onnxscript onnxruntime safetensors msgspec tritonclient platformdirs cv2 sqlalchemy"
SCREENING = "cupy onnx onnxruntime msgspec tritonclient platformdirs cv2 sqlalchemy c2pa pillow_heif pyvips psutil"


def main(
    bundle: Path | None = None, images: Path | None = None, wheels: Path | None = None, only: list[str] | None = None
) -> None:
    """Without BUNDLE the weights are RANDOM, and without IMAGES the pictures are SYNTHETIC.

    WHEELS holds the packages that this machine lacks. ONLY names a stage.
    """
    with tempfile.TemporaryDirectory() as folder:
        packages, random_bundle = Path(folder, "packages"), Path(folder, "bundle")
        if wheels is not None:
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--target"]
            subprocess.run([*install, packages, *wheels.glob("*.whl")], check=True)
        path = list(map(str, [*SOURCES, packages]))
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(path), "PYTHONUNBUFFERED": "1"}
        models = bundle or random_bundle
        stages = {
            "kernels": ("cupy scipy", ["gpu_kernels.py"]),
            "networks": (NETWORKS, ["gpu_networks.py", random_bundle]),
            "pipeline": (SCREENING, ["gpu_pipeline.py", models, *(["--images", images] if images else [])]),
            "serving": (f"{SCREENING} pytriton", ["gpu_serving.py", models]),
            "sanitizer": ("cupy scipy", ["gpu_kernels.py", "--sanitizer"]),
        }
        chosen = set(only or stages)
        if unknown := chosen - set(stages):
            raise typer.BadParameter(f"there is no stage {', '.join(unknown)}: choose from {', '.join(stages)}")
        if bundle is None and chosen & {"pipeline", "serving"}:
            chosen.add("networks")  # which makes the bundle
            print("No --bundle: the weights are RANDOM, so verdicts and the pipeline's speed are not the product's")

        outcomes = {}
        for name, (needs, (script, *arguments)) in stages.items():
            if name not in chosen:
                continue
            if missing := [each for each in needs.split() if not is_importable(each, path)]:
                outcomes[name] = f"NOT RUN, for want of {', '.join(missing)}"
                continue
            print(f"\n== {name}", flush=True)
            start = time.monotonic()
            status = subprocess.run([sys.executable, HERE / script, *arguments], env=environment).returncode
            outcomes[name] = f"{'FAILED' if status else 'passed'} after {time.monotonic() - start:.0f} s"

    print("", *(f"{name:10}{outcome}" for name, outcome in outcomes.items()), sep="\n")
    if any("FAILED" in each for each in outcomes.values()) or not any("passed" in each for each in outcomes.values()):
        raise typer.Exit(1)


def is_importable(module: str, path: list[str]) -> bool:
    return PathFinder.find_spec(module, [*path, *sys.path]) is not None


if __name__ == "__main__":
    typer.run(main)
