"""The served models, through Triton's own client."""

import io
import json
import queue

import numpy as np
import pytest
from PIL import Image
from tritonclient.grpc import InferenceServerException, InferInput
from tritonclient.utils import np_to_triton_dtype, triton_to_np_dtype

from artunmasked.runtime.network import NETWORKS
from artunmasked.serving.parcel import unpack
from artunmasked_client.uploads import MAX_BYTES


def tensor(name, array):
    return InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)


def text(name, value, shape=(1, 1)):
    array = np.empty(shape, dtype=object)
    array.fill(value)
    return tensor(name, array)


def framed(raw):
    """An IMAGE whose bytes on the wire are exactly these."""
    image = text("IMAGE", b"")
    image._raw_content = raw
    return image


def zeros_for(triton, model, rows=1):
    return [
        tensor(spec.name, np.zeros([rows, *map(abs, spec.shape[1:])], triton_to_np_dtype(spec.datatype)))
        for spec in triton.get_model_metadata(model).inputs
    ]


def screen(triton, *inputs):
    return json.loads(triton.infer("screen", inputs).as_numpy("RESULT").item())


def all_at_once(triton, calls):
    """Send every (model, inputs) before any is answered. Return each one's result or error."""
    answers = [queue.SimpleQueue() for _ in calls]
    for (model, inputs), answer in zip(calls, answers, strict=True):
        triton.async_infer(model, inputs, lambda result, error, answer=answer: answer.put(error or result))
    return [answer.get(timeout=120) for answer in answers]


def counts(triton, model):
    (statistics,) = triton.get_inference_statistics(model).model_stats
    return np.array([statistics.inference_count, statistics.execution_count])


@pytest.fixture
def image(painting):
    return text("IMAGE", painting.read_bytes())


def test_bytes_in_and_json_out(triton, image, painting):
    result = screen(triton, image)
    assert (result["source"], result["verdict"], result["error"]) == ("", "copy", None)
    assert result["matches"][0]["artist"] == painting.parent.name
    assert triton.get_model_config("screen").config.platform == "ensemble"


def test_source_and_uploader_are_optional_one_by_one(triton, image, painting):
    assert screen(triton, image, text("SOURCE", "睡蓮\0".encode()))["source"] == "睡蓮\0"
    assert screen(triton, image, text("UPLOADER", painting.parent.name.encode()))["matches"][0]["own"]


@pytest.mark.parametrize("asked", [None, False, True])
def test_a_request_for_heat_maps_travels_in_the_parcel(triton, bundle, image, asked):
    inputs = [image] if asked is None else [image, tensor("HEAT_MAPS", np.array([[asked]]))]
    parcel = unpack(triton.infer("intake", inputs).as_numpy("parcel")[0], bundle.manifest.geometry)
    assert parcel.heat_maps is bool(asked)
    assert screen(triton, *inputs)["verdict"] == "copy"


def test_text_that_is_not_utf8_is_escaped(triton, image):
    result = screen(triton, image, text("SOURCE", b"caf\xe9"), text("UPLOADER", b"\xff\xfe"))
    assert (result["source"], result["verdict"]) == ("caf\\xe9", "copy")


def test_requests_are_batched_and_a_bad_one_fails_alone(triton, image):
    before = counts(triton, "embedder")
    good, bad, forged = (
        ("screen", [image]),
        ("screen", [text("IMAGE", b"hello")]),
        ("decide", zeros_for(triton, "decide")),
    )
    answers = all_at_once(triton, [good, good, bad, good, forged] * 3)
    for first, second, refused, third, rejected in zip(*[iter(answers)] * 5, strict=True):
        assert {json.loads(one.as_numpy("RESULT").item())["verdict"] for one in (first, second, third)} == {"copy"}
        assert refused.status() == rejected.status() == "StatusCode.INVALID_ARGUMENT"
        assert "artunmasked.not_an_image: " in refused.message()
    all_at_once(triton, [("embedder", zeros_for(triton, "embedder"))] * 8)
    rows, executions = counts(triton, "embedder") - before
    assert executions < rows


def test_a_batched_network_gives_each_request_its_own_rows(triton, bundle):
    side = bundle.manifest.geometry.tile
    random = np.random.default_rng(0)
    requests = [[tensor("pixels", random.integers(0, 256, (rows, side, side, 3), np.uint8))] for rows in (2, 1, 3, 1)]
    together = all_at_once(triton, [("tile_encoder", inputs) for inputs in requests])
    for inputs, answer in zip(requests, together, strict=True):
        alone = triton.infer("tile_encoder", inputs)
        np.testing.assert_allclose(answer.as_numpy("features"), alone.as_numpy("features"), atol=1e-3)


def test_a_backlog_is_refused_and_passes(triton, image):
    slow = io.BytesIO()
    Image.effect_noise((5000, 5000), 60).save(slow, "PNG", compress_level=1)  # holds intake while the rest queue up
    calls = [("intake", [text("IMAGE", slow.getvalue())])] * 3 + [("screen", [text("IMAGE", b"x")])] * 400
    errors = all_at_once(triton, calls)[3:]
    refused = [error for error in errors if error.status() == "StatusCode.UNAVAILABLE"]
    assert 0 < len(refused) <= len(errors) - 128 + 4  # the slow calls and the server's own probe may hold places
    assert "artunmasked.busy: " in refused[0].message()
    assert screen(triton, image)["verdict"] == "copy"


@pytest.mark.parametrize("model", ["intake", *NETWORKS, "decide"])
def test_no_batcher_has_a_queue_policy(triton, model):
    """With one, Triton leaves an idle model waiting for up to half a second."""
    batching = triton.get_model_config(model).config.dynamic_batching
    assert not batching.HasField("default_queue_policy")
    assert batching.priority_levels == 0


MALFORMED = {
    "no image": lambda _: ("screen", [text("SOURCE", b"a")]),
    "empty image": lambda _: ("screen", [text("IMAGE", b"")]),
    "past the size limit": lambda _: ("screen", [text("IMAGE", bytes(MAX_BYTES + 1))]),
    "batch of two": lambda _: ("screen", [text("IMAGE", b"x", (2, 1))]),
    "batch of none": lambda _: ("screen", [text("IMAGE", b"x", (0, 1))]),
    "two in a row": lambda _: ("screen", [text("IMAGE", b"x", (1, 2))]),
    "no batch": lambda _: ("screen", [text("IMAGE", b"x", (1,))]),
    "numbers": lambda _: ("screen", [tensor("IMAGE", np.zeros((1, 1), np.float32))]),
    "unknown input": lambda _: ("screen", [text("IMAGE", b"x"), text("OTHER", b"x")]),
    "length past the end": lambda _: ("screen", [framed(b"\xff\xff\0\0abc")]),
    "half a length": lambda _: ("screen", [framed(b"\1\0")]),
    "no length": lambda _: ("screen", [framed(b"")]),
    "more than declared": lambda _: ("screen", [framed(b"\1\0\0\0a\1\0\0\0b")]),
    "intake, batch of none": lambda _: ("intake", [text("IMAGE", b"x", (0, 1))]),
    "intake, length past the end": lambda _: ("intake", [framed(b"\xff\xff\0\0abc")]),
    "embedder, wrong size": lambda _: ("embedder", [tensor("pixels", np.zeros((1, 8, 8, 3), np.uint8))]),
    "embedder, batch of none": lambda triton: ("embedder", zeros_for(triton, "embedder", 0)),
    "decide, forged parcel": lambda triton: ("decide", zeros_for(triton, "decide")),
    "decide, batch of two": lambda triton: ("decide", zeros_for(triton, "decide", 2)),
    "decide, batch of none": lambda triton: ("decide", zeros_for(triton, "decide", 0)),
}


@pytest.mark.parametrize("make", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_request_is_refused_and_harms_nothing(triton, image, make):
    with pytest.raises(InferenceServerException) as raised:
        triton.infer(*make(triton), client_timeout=60)
    assert raised.value.status() == "StatusCode.INVALID_ARGUMENT"
    assert screen(triton, image)["verdict"] == "copy"
