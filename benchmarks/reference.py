"""Load MossFormer2 by its makers (`make reference`), and copy its weights into our stack."""

import importlib
import sys
import types
from pathlib import Path

import torch

from tfga_nb.extraction.mossformer2 import mossformer2_stack
from tfga_nb.extraction.sizes import StackSizes

FOLDER = Path(__file__).parent.parent / ".reference"


def reference_stack(blocks=6):
    """The makers' stack at the paper's width."""
    package = types.ModuleType("clearvoice")  # stands in for its __init__, which imports much that we lack
    package.__path__ = [str(FOLDER / "clearvoice")]
    sys.modules.setdefault("clearvoice", package)
    sys.path.append(str(FOLDER))
    module = importlib.import_module("clearvoice.models.mossformer2_ss.mossformer2_block")
    return module.MossformerBlock_GFSMN(dim=128, depth=blocks)


def pairs_apart(size, paired):
    """An order that turns the neighbours (0, 1), (2, 3)... of the first `paired` places into (0, paired / 2)..."""
    return torch.cat([torch.arange(0, paired, 2), torch.arange(1, paired, 2), torch.arange(paired, size)])


def layer_weights(name, layer):
    return {f"{name}.{key}": value.squeeze(-1) for key, value in layer.state_dict().items()}


def unit_weights(name, unit, order=slice(None)):
    norm, linear, _, convolution, _ = unit.mdl
    weights = {"gain": norm.g} if hasattr(norm, "g") else {"gain": norm.weight, "offset": norm.bias}
    taps = convolution.sequential[1].conv.weight[:, 0]
    weights |= {"linear.weight": linear.weight[order], "linear.bias": linear.bias[order], "taps": taps[order]}
    return {f"{name}.{key}": value for key, value in weights.items()}


def attention_weights(theirs):
    order = pairs_apart(128, 32)  # they rotate neighbouring features, we rotate features 16 apart
    return {
        **unit_weights("to_values", theirs.to_hidden),
        **unit_weights("to_shared", theirs.to_qk, order),
        **unit_weights("to_output", theirs.to_out),
        "scales": theirs.qk_offset_scale.gamma[:, None, None, order],
        "shifts": theirs.qk_offset_scale.beta[:, None, None, order],
    }


def recurrent_weights(theirs):
    fsmn, order = theirs.gated_fsmn.fsmn, pairs_apart(256, 256)  # they add neighbouring signals, we add the two halves
    dense = fsmn.conv
    return {
        **layer_weights("enter.0", theirs.conv1[0]),
        "enter.1.slope": theirs.conv1[1].weight,
        **layer_weights("enter.2", theirs.norm1),
        **unit_weights("to_u", theirs.gated_fsmn.to_u),
        **unit_weights("to_v", theirs.gated_fsmn.to_v),
        **layer_weights("memory.project.0", fsmn.linear),
        "memory.project.2.weight": fsmn.project.weight[order],
        "memory.near_taps": dense.conv1.weight[order, 0, :, 0],
        "memory.after_near.0.gain": dense.norm1.weight[order],
        "memory.after_near.0.offset": dense.norm1.bias[order],
        "memory.after_near.1.slope": dense.prelu1.weight[order],
        "memory.far_taps": dense.conv2.weight.reshape(2, 256, -1)[:, order].flatten(0, 1),
        "memory.after_far.0.gain": dense.norm2.weight,
        "memory.after_far.0.offset": dense.norm2.bias,
        "memory.after_far.1.slope": dense.prelu2.weight,
        **layer_weights("leave.0", theirs.norm2),
        **layer_weights("leave.1", theirs.conv2),
    }


def our_stack_like(reference):
    """Our stack with the weights of `reference`."""
    ours = mossformer2_stack(StackSizes(blocks=len(reference.layers)))
    for block, (attention, recurrent) in enumerate(zip(reference.layers, reference.fsmn, strict=True)):
        ours[2 * block].load_state_dict(attention_weights(attention))
        ours[2 * block + 1].load_state_dict(recurrent_weights(recurrent))
    return ours
