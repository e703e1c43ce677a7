"""`export`: models, decoders and SGAD's step as ONNX files.

Tracing one example, it needs models with no `if` on a length, no complex numbers and no state outside their ports.
"""

import logging
import os
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from tfga_nb.attention.linear_decoder import LinearDecoder
from tfga_nb.attention.margins import DECISION_WINDOW_SECONDS, HOP_SECONDS
from tfga_nb.attention.neural_decoder import NeuralDecoder
from tfga_nb.attention.sgad import CACHE_WINDOWS, HEADS, KEY_SIZE, SGAD, SGADState
from tfga_nb.base.files import PathLike, refuse_clashes
from tfga_nb.base.onnx_files import Ports, write_onnx
from tfga_nb.base.seeds import seeded
from tfga_nb.base.stored import Format, is_onnx, load
from tfga_nb.extraction.exported import describe_eeg, describe_model
from tfga_nb.extraction.extractor import MODEL_FORMAT, stated_recipe, warn_if_simulated
from tfga_nb.extraction.separator import Separator
from tfga_nb.extraction.tfga_net import TFGANet
from tfga_nb.listening.calibration import Calibration
from tfga_nb.signals.causal import BAND_HZ, DECODER_RATE_HZ, ORDERS
from tfga_nb.signals.recipe import Recipe

log = logging.getLogger(__name__)

EXAMPLE_SIZES = [(2, 4.5), (1, 0.7), (3, 1.9)]  # batch and seconds


def export_network(model: Any, path: PathLike) -> float:
    examples = [[0.05 * torch.randn(batch, round(seconds * model.audio_rate_hz))] for batch, seconds in EXAMPLE_SIZES]
    axes, about = {"mixture": "batch samples"}, describe_model(model)
    if isinstance(model, Separator):
        return write_onnx(path, model, examples, Ports(axes, ["streams"]), Separator.FORMAT.stamp(about))
    for example, (batch, seconds) in zip(examples, EXAMPLE_SIZES, strict=True):
        example.append(torch.randn(batch, len(model.recipe.montage.names), round(seconds * model.recipe.rate_hz)))
    axes["eeg"] = "batch _ eeg_samples"
    return write_onnx(path, model, examples, Ports(axes, ["estimate"]), MODEL_FORMAT.stamp(about))


class Reconstructor(nn.Conv1d):
    """From `(batch, channels, samples)` to `(batch, samples)`, by `(lags, channels)` weights."""

    def __init__(self, weights: NDArray[Any]) -> None:
        super().__init__(weights.shape[1], 1, len(weights), bias=False)
        self.weight = nn.Parameter(torch.tensor(weights.T[None], dtype=torch.float32))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(F.pad(input, (0, self.kernel_size[0] - 1)))[:, 0]


def export_linear(weights: NDArray[Any], path: PathLike, description: str) -> float:
    examples = [[torch.randn(batch, weights.shape[1], round(32 * seconds))] for batch, seconds in EXAMPLE_SIZES]
    axes = {"eeg": "batch _ eeg_samples"}
    return write_onnx(path, Reconstructor(weights).eval(), examples, Ports(axes, ["reconstruction"]), description)


def export_calibration(decoder: Calibration, path: PathLike) -> float:
    """The graph is the cleaning and the ridge. The description holds the whole calibration, for `follow` to open."""
    settings, arrays = decoder.to_stored()
    steps = {"reference": decoder.recipe.reference, "causal_band_hz": BAND_HZ, "butterworth_orders": ORDERS}
    about = {**describe_eeg(decoder.recipe), "eeg_rate_hz": DECODER_RATE_HZ, "preprocessing": steps}
    about |= {"settings": settings, "arrays": {name: array.tolist() for name, array in arrays.items()}}
    weights = decoder.weights if decoder.cleaning is None else decoder.weights @ decoder.cleaning
    return export_linear(weights, path, Calibration.FORMAT.stamp(about))


def export_neural(decoder: NeuralDecoder, path: PathLike, about: Mapping[str, Any]) -> float:
    channels = next(layer for layer in decoder.modules() if isinstance(layer, nn.Linear)).in_features
    shapes = (channels, decoder.rate_hz), (2, decoder.project_speech.in_features, DECODER_RATE_HZ)
    examples = [[torch.randn(batch, *shape) for shape in shapes] for batch, _ in EXAMPLE_SIZES]
    about = {**about, "eeg_rate_hz": decoder.rate_hz, "feature_rate_hz": DECODER_RATE_HZ}
    axes, outputs = {"eeg": "batch", "streams": "batch"}, ["margin", "embedding"]
    return write_onnx(path, decoder, examples, Ports(axes, outputs), Format("neural decoder", 1).stamp(about))


class SGADStep(nn.Module):
    def __init__(self, rule: SGAD) -> None:
        super().__init__()
        self.rule = rule

    def forward(self, margin: Tensor, previous: Tensor, cache: Tensor, embedding: Tensor | None = None) -> Any:
        decision, state = self.rule.step(margin, embedding, SGADState(previous, cache))
        return *decision, state.cache


def export_step(rule: SGAD, path: PathLike, about: Mapping[str, Any]) -> float:
    shapes = {"margin": (), "previous": (), "cache": (CACHE_WINDOWS - 1, 2 * HEADS * KEY_SIZE)}
    shapes |= {"embedding": (rule.embedding_size,)} if rule.embedding_size else {}
    examples = [[0.3 * torch.randn((batch, *shape)) for shape in shapes.values()] for batch, _ in EXAMPLE_SIZES]
    about = {**about, "window_seconds": DECISION_WINDOW_SECONDS, "hop_seconds": HOP_SECONDS}
    axes, outputs = dict.fromkeys(shapes, "batch"), ["smoothed", "gate", "switch", "next_cache"]
    return write_onnx(path, SGADStep(rule).eval(), examples, Ports(axes, outputs), Format("SGAD step", 1).stamp(about))


Exportable = nn.Module | Calibration | LinearDecoder


def export(model: Exportable | PathLike, path: PathLike, sgad: bool = False, recipe: Recipe | None = None) -> float:
    """Write `model` as ONNX, and return how well the file agrees with torch, in dB.

    With `sgad`, write a calibration's SGAD step in place of its decoder. A `LinearDecoder` or `NeuralDecoder` does
    not know how its EEG was prepared: give the `recipe`, and the file will say.
    """
    refuse_clashes([path], [model] if isinstance(model, str | os.PathLike) else [])
    if not is_onnx(path):
        raise ValueError(f"End the name {path} in .onnx, by which `extract` and `follow` know an export.")
    if isinstance(model, str | os.PathLike):
        kinds: list[Any] = [TFGANet, Separator, Calibration]
        model = load(model, *kinds)
        warn_if_simulated(model)
    model = deepcopy(model).cpu().eval() if isinstance(model, nn.Module) else model
    about = describe_eeg(recipe) if recipe else {}
    with seeded(0):
        match model:
            case Calibration() if sgad:
                if len(model.components.eeg) > 1:
                    log.warning(
                        "This step was fitted to CCA's margins, and the decoder's graph is ridge regression. "
                        "To run the two together, calibrate with --ridge."
                    )
                rule = model.steering.rules["sgad"]
                assert isinstance(rule, SGAD)
                return export_step(rule, path, {"confidence": model.steering.confidence["sgad"]})
            case SGAD():
                return export_step(model, path, {})
            case _ if sgad:
                raise ValueError("Only a listener's decoder has an SGAD step; give the file that `calibrate` wrote.")
            case nn.Module() if isinstance(model, Separator) or stated_recipe(model):
                return export_network(model, path)
            case Calibration():
                return export_calibration(model, path)
            case NeuralDecoder():
                return export_neural(model, path, about)
            case LinearDecoder() if model.weights is not None:
                about |= {"eeg_rate_hz": model.rate_hz}
                return export_linear(model.weights, path, Format("linear decoder", 1).stamp(about))
    raise ValueError(f"Cannot export this {type(model).__name__}; give a model, a fitted decoder or an SGAD.")
