"""From a mixture and a raw EEG file to the attended talker."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from torch import nn

from tfga_nb.base.files import PathLike
from tfga_nb.base.hardware import infer
from tfga_nb.extraction.exported import load_for_use
from tfga_nb.extraction.extractor import MODEL_WINDOW_SECONDS, best_batch, stated_recipe, warn_if_simulated
from tfga_nb.extraction.tfga_net import TFGANet
from tfga_nb.listening.inputs import InputOptions, load_eeg, load_mixture
from tfga_nb.recordings.speech import at_level
from tfga_nb.signals.audio import Array, below_full_scale, resample
from tfga_nb.signals.cleaning import fit_cleaning_to_file
from tfga_nb.signals.eeg import Alignment, Raw, fit_length, read_eeg
from tfga_nb.signals.gaps import long_runs
from tfga_nb.signals.recipe import Recipe
from tfga_nb.signals.windows import overlap_add


def prepare_clip(raw: Raw, recipe: Recipe, seconds: float, alignment: Alignment) -> Array:
    """The EEG that goes with `seconds` of audio, as `recipe` prepares it."""
    picks = recipe.picks(raw.ch_names)
    clip = read_eeg(raw, picks, seconds, recipe.rate_hz, alignment)
    cleaning = fit_cleaning_to_file(recipe, raw).matrix if recipe.clean else None
    return recipe.apply(clip, recipe.rate_hz, [raw.ch_names[pick] for pick in picks], cleaning)


def match_level(estimate: Array, mixture: Array) -> Array:
    """`estimate` at the level and sign that it has within `mixture`. A factor per window would turn up pauses."""
    along, energy = (np.einsum("i,i", signal, estimate, dtype=np.float64) for signal in (mixture, estimate))
    return estimate * np.float32(along / (energy + 1e-20))


SHORTEST_SECONDS = 0.1


def extract(
    mixture: PathLike | NDArray[Any],
    eeg: PathLike | Raw | NDArray[Any],
    model: nn.Module | PathLike,
    *,
    window_seconds: float = MODEL_WINDOW_SECONDS,
    **options: Unpack[InputOptions],
) -> Array:
    """The attended talker, as mono audio with the mixture's rate and length.

    Arrays need `audio_rate_hz` and `eeg_rate_hz`; `InputOptions` lists the other keywords.
    """
    model = load_for_use(model, TFGANet)
    if not stated_recipe(model):
        raise ValueError("This model does not say how its EEG is prepared; `train` it, or use `load_weights`.")
    audio, rate_hz = load_mixture(mixture, options.get("audio_rate_hz"))
    if not min(len(audio) / rate_hz, window_seconds) >= SHORTEST_SECONDS:
        raise ValueError(f"The audio or the window is too short; both must last at least {SHORTEST_SECONDS} s.")
    raw, alignment = load_eeg(eeg, model.recipe.montage.names, options)
    prepared = prepare_clip(raw, model.recipe, len(audio) / rate_hz, alignment)
    warn_if_simulated(model)  # only now, so that bad input gets its one line alone
    estimate = run_in_windows(model, at_level(resample(audio, rate_hz, model.audio_rate_hz)), prepared, window_seconds)
    estimate = fit_length(resample(estimate, model.audio_rate_hz, rate_hz), len(audio))
    return below_full_scale(mixture_where_lost(match_level(estimate, audio), audio, prepared, model.recipe.rate_hz))


def mixture_where_lost(estimate: Array, mixture: Array, eeg: Array, eeg_rate_hz: int) -> Array:
    """Fade `estimate`, in place, to the mixture where the EEG is lost for so long that a model could only guess."""
    if (lost := long_runs(~eeg.any(axis=0), 2 * eeg_rate_hz)).any():
        share = ndimage.uniform_filter1d(lost.astype(np.float32), eeg_rate_hz // 4)
        estimate += (mixture - estimate) * ndimage.zoom(share, len(mixture) / len(share), order=1, mode="nearest")
    return estimate


def run_in_windows(model: TFGANet, audio: Array, eeg: Array, window_seconds: float) -> Array:
    """Run a model over audio at its rate and prepared EEG, in windows that overlap by half."""
    eeg_per_sample, length = model.recipe.rate_hz / model.audio_rate_hz, round(window_seconds * model.audio_rate_hz)

    def process(starts: Sequence[int], length: int) -> Array:
        eeg_length = max(round(length * eeg_per_sample), 1)
        mixtures = np.stack([audio[start : start + length] for start in starts])
        eegs = np.stack([fit_length(eeg[:, round(start * eeg_per_sample) :], eeg_length) for start in starts])
        return infer(model, mixtures, eegs)

    return overlap_add(process, len(audio), length, length // 2, best_batch(model, length))
