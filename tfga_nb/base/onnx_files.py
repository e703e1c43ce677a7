"""Write a module as ONNX with its description, after checking it against torch."""

import json
import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tfga_nb.base.files import PathLike, atomic_path
from tfga_nb.base.stored import start_session


def run_session(session: Any, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The graph's outputs, for inputs in the graph's order."""
    feed = {port.name: one.float().numpy() for port, one in zip(session.get_inputs(), inputs, strict=True)}
    return [torch.from_numpy(output) for output in session.run(None, feed)]


LEAST_AGREEMENT_DB = 60


@torch.no_grad()
def agreement_db(session: Any, module: nn.Module, inputs: Sequence[Tensor]) -> float:
    """How far the worst output's difference from torch lies below that output."""
    ours = module(*inputs)
    pairs = zip([ours] if isinstance(ours, Tensor) else ours, run_session(session, inputs), strict=True)
    return float(np.min([20 * torch.log10((a.norm() + 1e-20) / ((a - b).norm() + 1e-30)) for a, b in pairs]))


def to_onnx(module: nn.Module, example: Sequence[Tensor], axes: Mapping[str, str], outputs: Sequence[str]) -> Any:
    """`axes` gives for each input the names of its axes, such as "batch _ samples", with `_` for a fixed one."""
    from onnxscript import optimizer

    free = [{axis: name for axis, name in enumerate(names.split()) if name != "_"} for names in axes.values()]
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # advice on the exporter's own internals
        names: dict[str, Any] = {"input_names": list(axes), "output_names": outputs, "optimize": False}
        program = torch.onnx.export(module, tuple(example), dynamic_shapes=free, dynamo=True, verbose=False, **names)
    assert program is not None
    # Only these passes: the exporter's own would take `x + 1e-8` for `x`, and silence would give NaN.
    optimizer.fold_constants(program.model, onnx_shape_inference=True)
    optimizer.remove_unused_nodes(program.model)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the exporting user's paths in them
    return program.model_proto


class Ports(NamedTuple):
    """A graph's inputs, as `to_onnx` takes them, and its outputs' names."""

    axes: Mapping[str, str]
    outputs: Sequence[str]


def write_onnx(
    path: PathLike, module: nn.Module, examples: Sequence[Sequence[Tensor]], ports: Ports, description: str
) -> float:
    """Export with the first of `examples`, check with the others, and return the agreement in dB.

    Each key of the JSON `description` becomes an entry of the file's metadata.
    """
    graph = to_onnx(module, examples[0], *ports)
    for key, value in json.loads(description).items():
        graph.metadata_props.add(key=key, value=json.dumps(value))
    content = graph.SerializeToString()
    session = start_session(content)
    agreement = float(np.min([agreement_db(session, module, inputs) for inputs in examples[1:]]))
    if not agreement >= LEAST_AGREEMENT_DB:
        raise ValueError(f"The export agrees with torch to only {agreement:.0f} dB, so {path} was not written.")
    with atomic_path(path) as partial:
        partial.write_bytes(content)
    return agreement
