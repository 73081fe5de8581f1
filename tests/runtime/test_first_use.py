"""What happens only once in a process."""

import subprocess
import sys

# OpenVINO imports numpy during its first inference. That is slowed down, so that a second thread arrives meanwhile.
_FIRST_BATCH = """
import builtins, pathlib, sys, time
import numpy as np
from artunmasked.runtime import on_openvino

network = on_openvino.load(pathlib.Path(sys.argv[1]).read_bytes(), "fp32")
real = builtins.__import__
builtins.__import__ = lambda name, *rest: time.sleep(0.5 * (name == "numpy")) or real(name, *rest)
network({"pixels": np.zeros((2, 224, 224, 3), np.uint8)})
"""


def test_two_rows_of_a_first_batch_do_not_deadlock(bundle):
    subprocess.run([sys.executable, "-c", _FIRST_BATCH, bundle.folder / "tile_encoder.onnx"], check=True, timeout=120)
