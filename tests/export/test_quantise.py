import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from artunmasked.runtime import on_onnxruntime
from artunmasked_export.graphs import export_graph
from artunmasked_export.networks.embedder import Embedder
from artunmasked_export.networks.vit import ViTShape
from artunmasked_export.quantise import quantise, rounded


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-100, 100, width=32)))
def test_weights_are_rounded_to_half_a_step_and_no_pair_of_products_overflows(weights):
    integers, steps = rounded(weights)
    assert (np.abs(integers * steps - weights) <= 0.501 * steps).all()
    pairs = np.add.reduceat(integers.astype(int), np.arange(0, len(weights), 2))
    assert 255 * np.abs(pairs).max() < 2**15


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    """In the quantised block, one channel of each norm runs 300 times as large as the rest."""
    torch.manual_seed(0)
    network, folder = Embedder(ViTShape(image=28, patch=7, width=32, depth=3, heads=2)), tmp_path_factory.mktemp("int8")
    block = network.vit.blocks[2]
    with torch.no_grad():
        for norm, layer in ((block.norm1, block.qkv), (block.norm2, block.fc1)):
            norm.weight[0], layer.weight[:, 0] = 300, layer.weight[:, 0] / 300
    examples = np.random.default_rng(0).integers(256, size=(4, 28, 28, 3), dtype=np.uint8)
    export_graph(network, {"pixels": torch.tensor(examples)}, ["embedding", "patches"], folder / "fp32")
    quantise(folder / "fp32", folder / "int8", examples)
    return [on_onnxruntime.load((folder / precision).read_bytes(), precision) for precision in ("fp32", "int8")]


def test_a_large_channel_takes_nothing_from_the_others_and_nor_does_a_batch_mate(graphs):
    pixels = np.random.default_rng(1).integers(256, size=(3, 28, 28, 3), dtype=np.uint8)
    exact, ours = (graph({"pixels": pixels})["patches"] for graph in graphs)
    assert 0 < np.linalg.norm(ours - exact, axis=-1).max() < 0.02
    np.testing.assert_array_equal(graphs[1]({"pixels": pixels[:1]})["patches"], ours[:1])
