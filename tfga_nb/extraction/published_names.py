"""The weights of MossFormer2's makers, under our names and in our order."""

from collections.abc import Mapping

import torch
from torch import Tensor

type Weights = Mapping[str, Tensor]


def _within(weights: Weights, prefix: str) -> Weights:
    return {name.removeprefix(f"{prefix}."): one for name, one in weights.items() if name.startswith(f"{prefix}.")}


def _named(prefix: str, weights: Weights) -> Weights:
    return {f"{prefix}.{name}": one for name, one in weights.items()}


def _layer(name: str, theirs: Weights, prefix: str) -> Weights:
    """Their 1×1 convolutions are our linear layers."""
    return _named(name, {key: one.squeeze(-1) for key, one in _within(theirs, prefix).items()})


def _norm(name: str, theirs: Weights, prefix: str, order: Tensor | slice = slice(None)) -> Weights:
    return _named(name, {"gain": theirs[f"{prefix}.weight"][order], "offset": theirs[f"{prefix}.bias"][order]})


def _pairs_apart(size: int, paired: int) -> Tensor:
    """An order that turns the neighbours (0, 1), (2, 3)... of the first `paired` places into (0, paired / 2)..."""
    return torch.cat([torch.arange(0, paired, 2), torch.arange(1, paired, 2), torch.arange(paired, size)])


def _unit(name: str, theirs: Weights, prefix: str, order: Tensor | slice = slice(None)) -> Weights:
    unit = _within(theirs, f"{prefix}.mdl")
    norm = {f"{name}.gain": unit["0.g"]} if "0.g" in unit else _norm(name, unit, "0")
    rest = {"linear.weight": unit["1.weight"], "linear.bias": unit["1.bias"]}
    rest["taps"] = unit["3.sequential.1.conv.weight"][:, 0]
    return {**norm, **_named(name, {key: one[order] for key, one in rest.items()})}


def _attention(theirs: Weights) -> Weights:
    order = _pairs_apart(128, 32)  # they rotate neighbouring features, we rotate features 16 apart
    return {
        **_unit("to_values", theirs, "to_hidden"),
        **_unit("to_shared", theirs, "to_qk", order),
        **_unit("to_output", theirs, "to_out"),
        "scales": theirs["qk_offset_scale.gamma"][:, None, None, order],
        "shifts": theirs["qk_offset_scale.beta"][:, None, None, order],
    }


def _recurrent(theirs: Weights) -> Weights:
    fsmn = _within(theirs, "gated_fsmn.fsmn")
    order = _pairs_apart(256, 256)  # they add neighbouring signals, we add the two halves
    return {
        **_layer("enter.0", theirs, "conv1.0"),
        "enter.1.slope": theirs["conv1.1.weight"],
        **_layer("enter.2", theirs, "norm1"),
        **_unit("to_u", theirs, "gated_fsmn.to_u"),
        **_unit("to_v", theirs, "gated_fsmn.to_v"),
        **_layer("memory.project.0", fsmn, "linear"),
        "memory.project.2.weight": fsmn["project.weight"][order],
        "memory.near_taps": fsmn["conv.conv1.weight"][order, 0, :, 0],
        **_norm("memory.after_near.0", fsmn, "conv.norm1", order),
        "memory.after_near.1.slope": fsmn["conv.prelu1.weight"][order],
        "memory.far_taps": fsmn["conv.conv2.weight"].reshape(2, 256, -1)[:, order].flatten(0, 1),
        **_norm("memory.after_far.0", fsmn, "conv.norm2"),
        "memory.after_far.1.slope": fsmn["conv.prelu2.weight"],
        **_layer("leave.0", theirs, "norm2"),
        **_layer("leave.1", theirs, "conv2"),
    }


def renamed_stack(theirs: Weights, blocks: int) -> Weights:
    """From their `MossformerBlock_GFSMN` to our `mossformer2_stack`."""
    ours: dict[str, Tensor] = {}
    for block in range(blocks):
        ours |= _named(str(2 * block), _attention(_within(theirs, f"layers.{block}")))
        ours |= _named(str(2 * block + 1), _recurrent(_within(theirs, f"fsmn.{block}")))
    return ours


def renamed_separator(theirs: Weights, blocks: int) -> Weights:
    """From their `MossFormer` to our `PublishedSeparator`."""
    net = _within(theirs, "mask_net")
    content, gate = (_layer("separator.to_gate.3", net, f"{part}.0") for part in ("output", "output_gate"))
    return {
        "encoder.weight": theirs["enc.conv1d.weight"],
        **_norm("speech_norm", net, "norm"),
        **_layer("to_width", net, "conv1d_encoder"),
        "separator.position_scale": net["pos_enc.scale"].squeeze(),
        **_named("separator.stack", renamed_stack(_within(net, "mdl.intra_mdl.mossformerM"), blocks)),
        **_layer("separator.norm.0", net, "mdl.intra_mdl.norm"),
        **_norm("separator.norm.1", net, "mdl.intra_norm"),
        "separator.to_gate.0.slope": net["prelu.weight"],
        **_layer("separator.to_gate.1", net, "conv1d_out"),
        **{name: torch.cat([content[name], gate[name]]) for name in content},
        **_layer("to_mask", net, "conv1_decoder"),
        "decoder.weight": theirs["dec.weight"],
    }
