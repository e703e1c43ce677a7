"""PESQ, STOI and ESTOI, and what to do when they cannot be had."""

import logging
import math
import warnings
from functools import cache
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
import pandas as pd

from tfga_nb.base.files import PathLike
from tfga_nb.signals.audio import Array, read_audio, resample
from tfga_nb.signals.si_sdr import si_sdr

log = logging.getLogger(__name__)

PesqMode = Literal["wb", "nb"]
LONGEST_SEGMENT_SECONDS = 20  # the pesq library crashes on long recordings


@cache
def _say_how_to_get_pesq() -> None:
    log.warning('PESQ is left out. With a C compiler, `pip install ".[pesq]"` in the checkout adds it.')


def pesq_score(estimate: Array, reference: Array, rate_hz: int, mode: PesqMode = "wb") -> float:
    """PESQ of one segment, or NaN if it cannot be scored."""
    if len(reference) > LONGEST_SEGMENT_SECONDS * rate_hz:
        raise ValueError(f"PESQ takes at most {LONGEST_SEGMENT_SECONDS} s; use score_recording for longer audio.")
    if not (installed := find_spec("pesq")):
        _say_how_to_get_pesq()
    if not (installed and estimate.any() and reference.any()):
        return math.nan
    import pesq

    pesq_rate_hz = {"wb": 16_000, "nb": 8_000}[mode]
    try:
        return pesq.pesq(pesq_rate_hz, *resample(np.stack([reference, estimate]), rate_hz, pesq_rate_hz), mode)
    except pesq.PesqError:
        return math.nan


def stoi_score(estimate: Array, reference: Array, rate_hz: int, extended: bool = False) -> float:
    """STOI, or ESTOI if `extended`, of one segment, or NaN if it has too little speech."""
    from pystoi import stoi

    if len(reference) < 0.4 * rate_hz or not reference.any():
        return math.nan
    # The library works at 10 kHz, and its own resampler is several times slower than ours.
    reference, estimate = resample(np.stack([reference, estimate]), rate_hz, 10_000)
    state = np.random.get_state()  # noqa: NPY002  (ESTOI draws from the caller's generator)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Not enough STFT frames")
        value = float(stoi(reference, estimate, 10_000, extended))
    np.random.set_state(state)  # noqa: NPY002
    return math.nan if value == 1e-5 else value  # the library's placeholder


def score_segment(
    estimate: Array,
    reference: Array,
    rate_hz: int,
    mixture: Array | None = None,
    pesq_mode: PesqMode = "wb",
    perceptual: bool = True,
) -> dict[str, float]:
    """Every score of one segment; only the quick ones unless `perceptual`. Those that cannot be had are NaN."""
    scores = {"si_sdr": float(si_sdr(estimate, reference)) if reference.any() else math.nan}
    if mixture is not None:
        scores["si_sdr_improvement"] = scores["si_sdr"] - float(si_sdr(mixture, reference))
    if perceptual:
        scores["stoi"] = stoi_score(estimate, reference, rate_hz)
        scores["estoi"] = stoi_score(estimate, reference, rate_hz, extended=True)
        scores[f"pesq_{pesq_mode}"] = pesq_score(estimate, reference, rate_hz, pesq_mode)
    return scores


def summarize(scores: pd.DataFrame) -> dict[str, Any]:
    """The mean of each score (None if no segment has it), and how many segments lack it."""
    means = {str(name): None if math.isnan(mean) else float(mean) for name, mean in scores.mean().items()}
    return {**means, "segments": len(scores), "missing": {name: int(n) for name, n in scores.isna().sum().items()}}


def score_recording(
    estimate: Array, reference: Array, rate_hz: int, mixture: Array | None = None, pesq_mode: PesqMode = "wb"
) -> dict[str, Any]:
    """The scores of a recording of any length, as `summarize` gives them. Only SI-SDR is taken over the whole."""
    if not reference.any():
        raise ValueError("The reference is silent, so there is nothing to compare with; give the clean talker.")
    whole = score_segment(estimate, reference, rate_hz, mixture, perceptual=False)
    segments = np.array_split(np.stack([estimate, reference]), math.ceil(len(reference) / (10 * rate_hz)), axis=1)
    rows = [score_segment(pair[0], pair[1], rate_hz, pesq_mode=pesq_mode) for pair in segments]
    return {**summarize(pd.DataFrame(rows).drop(columns="si_sdr")), **whole}


def score_files(
    estimate: PathLike, reference: PathLike, mixture: PathLike | None = None, pesq_mode: PesqMode = "wb"
) -> dict[str, Any]:
    """`score_recording` for files at any rates, which must last equally long to within 50 ms."""
    clean, rate_hz = read_audio(reference)
    others = {path: resample(*read_audio(path), rate_hz) for path in (estimate, mixture) if path}
    for path, audio in others.items():
        if abs(len(audio) - len(clean)) > 0.05 * rate_hz:
            lengths = f"{len(audio) / rate_hz:.2f} s and {reference} {len(clean) / rate_hz:.2f} s"
            raise ValueError(f"{path} lasts {lengths}; give files that cover the same stretch.")
    common = slice(min(map(len, [clean, *others.values()])))
    heard = others[mixture][common] if mixture else None
    return score_recording(others[estimate][common], clean[common], rate_hz, heard, pesq_mode)
