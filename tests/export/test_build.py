import numpy as np
import onnx
import pytest
import torch

from artunmasked.bundle import BundleError
from artunmasked.runtime.engines import REFERENCE, load_networks
from artunmasked.runtime.parity import PROBES, Probes
from artunmasked_export import build, writing
from artunmasked_export.presets import COMPACT
from artunmasked_export.pretrained import load_backbone, load_detector, load_embedder, read_checkpoint


@pytest.fixture(scope="module")
def probes(bundle):
    return Probes.from_bytes(bundle.read(PROBES))


@pytest.mark.parametrize("batch", [1, 3])
@torch.inference_mode()
def test_the_graphs_equal_the_networks_at_any_batch_size(bundle, probes, batch):
    graphs = load_networks(bundle, REFERENCE)
    squares, tiles = (probes.inputs(name)["pixels"][:batch] for name in ("embedder", "tile_encoder"))
    detector = load_detector(COMPACT, load_backbone(COMPACT))
    embedding, patches = load_embedder(COMPACT)(torch.tensor(squares))
    features = detector.tile_encoder(torch.tensor(tiles))
    tile_set = {"features": features[:, None].repeat(1, 3, 1), "mask": torch.ones(batch, 3), "embedding": embedding}
    logit, readings = detector.aggregator(**tile_set)
    expected = {"embedding": embedding, "patches": patches, "features": features, "logit": logit, "readings": readings}

    outputs = graphs["embedder"]({"pixels": squares}) | graphs["tile_encoder"]({"pixels": tiles})
    outputs |= graphs["aggregator"]({name: tensor.numpy() for name, tensor in tile_set.items()})
    for name, tensor in expected.items():
        np.testing.assert_allclose(outputs[name], tensor, atol=1e-3, err_msg=name)


def test_int8_that_fails_parity_is_left_out_of_the_bundle(bundle, probes, tmp_path, monkeypatch):
    def quantise_badly(source, target, _):
        model = onnx.load(source)
        for weights in model.graph.initializer:
            if weights.data_type == onnx.TensorProto.FLOAT and len(weights.dims) == 2:
                values = onnx.numpy_helper.to_array(weights)
                step = np.abs(values).max() / 2
                weights.raw_data = (np.round(values / step) * step).tobytes()
        onnx.save(model, target)

    (tmp_path / "embedder.onnx").write_bytes(bundle.read("embedder.onnx"))
    monkeypatch.setattr(writing, "quantise", quantise_badly)
    assert writing._int8(tmp_path, "embedder", None, probes, load_networks(bundle, REFERENCE)["aggregator"], 3) == {}
    assert [path.name for path in tmp_path.iterdir()] == ["embedder.onnx"]


def test_a_folder_in_use_is_not_overwritten(tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    with pytest.raises(BundleError, match="not empty"):
        build.build_bundle(tmp_path)
    assert (tmp_path / "mine.txt").read_text() == "keep"


def test_missing_weights_say_what_to_do_and_leave_nothing(tmp_path):
    with pytest.raises(BundleError, match=r"cannot get the weights of timm/vit_tiny.*--bundle"):
        build.build_bundle(tmp_path / "bundle", backbone_folder=tmp_path / "absent")
    assert not list(tmp_path.iterdir())


def test_other_weights_than_the_pinned_ones_are_refused(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(BundleError, match="is not the facebook/dinov2-small"):
        read_checkpoint(COMPACT.embedder_checkpoint, tmp_path)
