"""Read a checkpoint's tensors, and move them from a publisher's names into our networks."""

import re
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from artunmasked.bundle import BundleError

State = dict[str, Tensor]
Module = TypeVar("Module", bound=nn.Module)
_DICTIONARIES = ("yacs.config.CfgNode",)


class _Inert:
    """Stands in for any class or function that a pickle names."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def read_weights(path: Path) -> Any:
    """Return what a safetensors or PyTorch file holds. Objects of other libraries are neither imported nor built."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        stand_ins: list[Any] = [(OrderedDict if name in _DICTIONARIES else _Inert, name) for name in foreign]
        with torch.serialization.safe_globals(stand_ins):
            return torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise BundleError(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:  # the readers' failures share no base class, and torch's advises an unsafe load
        raise BundleError(f"{path} is damaged, or is not a file of weights: download it again") from error


@contextmanager
def expecting(path: Path, what: str) -> Iterator[None]:
    """Turn a tensor that is missing, surplus or of the wrong shape into an error that names the file."""
    try:
        yield
    except KeyError as error:
        raise BundleError(f"{path} is not {what}: it has nothing for {error}") from error
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise BundleError(f"{path} is not {what}: {' '.join(str(error).split())[:300]}") from error


def renamed(published: Mapping[str, Tensor], rules: Mapping[str, str]) -> State:
    """Apply each pattern's replacement in turn to every name, and widen the tensors to fp32."""
    state = {}
    for name, tensor in published.items():
        for pattern, replacement in rules.items():
            name = re.sub(pattern, replacement, name)
        state[name] = tensor.float()
    return state


def depth_of(state: State, prefix: str = "blocks") -> int:
    return len({name.removeprefix(prefix).split(".")[1] for name in state if name.startswith(f"{prefix}.")})


def join_blocks(state: State, prefix: str = "blocks") -> None:
    """Turn each block's separate `q`, `k` and `v`, its `gate` and its `scale1` and `scale2` into a `Block`'s layers."""
    for block in (f"{prefix}.{index}" for index in range(depth_of(state, prefix))):
        if f"{block}.qkv.weight" not in state:
            state[f"{block}.qkv.weight"] = torch.cat([state.pop(f"{block}.{part}.weight") for part in "qkv"])
        no_bias = torch.zeros_like(state[f"{block}.norm1.weight"])
        state.setdefault(f"{block}.qkv.bias", torch.cat([state.pop(f"{block}.{part}.bias", no_bias) for part in "qkv"]))
        for kind in ("weight", "bias"):
            if (gate := state.pop(f"{block}.gate.{kind}", None)) is not None:
                state[f"{block}.fc1.{kind}"] = torch.cat([gate, state[f"{block}.fc1.{kind}"]])
        # LayerScale multiplies each output of the layer before it, so it folds into that layer.
        for number, layer in ((1, "proj"), (2, "fc2")):
            if (scale := state.pop(f"{block}.scale{number}", None)) is not None:
                state[f"{block}.{layer}.weight"] = state[f"{block}.{layer}.weight"] * scale[:, None]
                state[f"{block}.{layer}.bias"] = state[f"{block}.{layer}.bias"] * scale


def filled(network: Module, state: State) -> Module:
    """Load a network. A surplus tensor within one of its parts means another architecture, and is refused."""
    wanted = network.state_dict()
    parts = {match[0] for name in wanted if (match := re.match(r".*?\.\d+\.", name))}
    if surplus := [name for name in state if name not in wanted and name.startswith(tuple(parts))]:
        raise ValueError(f"it has layers that this architecture lacks, such as {surplus[0]}")
    if broken := [name for name in wanted if not state[name].isfinite().all()]:
        raise ValueError(f"{broken[0]} is not finite")
    network.load_state_dict({name: state[name] for name in wanted}, assign=True)
    return network.eval().requires_grad_(False)
