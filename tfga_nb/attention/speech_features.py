"""A talker's envelope, mel bands or wav2vec 2.0 features, at the decoders' rate and with a cache on disk."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from tfga_nb.base.files import PathLike, atomic_path
from tfga_nb.base.hardware import best_device
from tfga_nb.signals.audio import Array, resample
from tfga_nb.signals.causal import DECODER_RATE_HZ
from tfga_nb.signals.envelope import envelope
from tfga_nb.signals.windows import overlap_add

MEL_BANDS = 16


def envelope_features(audio: Array, rate_hz: int) -> Array:
    return envelope(audio[None], rate_hz, DECODER_RATE_HZ)


def mel_features(audio: Array, rate_hz: int) -> Array:
    at_16k = torch.tensor(resample(audio, rate_hz, 16_000))
    hop, frames = 16_000 // DECODER_RATE_HZ, round(len(audio) / rate_hz * DECODER_RATE_HZ)
    spectrum = torch.stft(at_16k, 1_000, hop, window=torch.hann_window(1_000), return_complex=True)[:, :frames]
    mels = 2595 * np.log10(1 + np.linspace(0, 8_000, len(spectrum)) / 700)
    triangles = np.maximum(1 - np.abs(mels / mels[-1] * (MEL_BANDS + 1) - np.arange(1, MEL_BANDS + 1)[:, None]), 0)
    return (triangles.astype(np.float32) @ spectrum.abs().numpy()) ** 0.6


WAV2VEC = "facebook/wav2vec2-base-960h"


@cache
def _wav2vec() -> Any:
    try:
        from transformers import Wav2Vec2Model
    except ImportError as error:
        raise ValueError('wav2vec 2.0 needs transformers; in the project, run: pip install ".[wav2vec]"') from error
    return Wav2Vec2Model.from_pretrained(WAV2VEC, use_safetensors=True).eval().to(best_device())


def wav2vec_features(audio: Array, rate_hz: int) -> Array:
    """The 768 outputs of wav2vec 2.0's last layer. It hears the future, so it cannot serve live use."""
    at_16k, step = resample(audio, rate_hz, 16_000), 16_000 // DECODER_RATE_HZ
    frames = round(len(at_16k) / step)
    # Half a frame of padding centres frame i on the time i / 32, like the other features.
    at_16k = np.pad((at_16k - at_16k.mean()) / (at_16k.std() + 1e-7), (step // 2, step))

    def process(starts: Any, length: int) -> Array:
        clips = torch.tensor(np.stack([at_16k[start * step : (start + length) * step] for start in starts]))
        with torch.inference_mode():
            hidden = _wav2vec()(F.pad(clips, (40, 40)).to(best_device())).last_hidden_state
        return F.interpolate(hidden.mT, length, mode="linear").cpu().numpy()

    return overlap_add(process, frames, length=10 * DECODER_RATE_HZ, hop=9 * DECODER_RATE_HZ, batch=1)


FEATURES: dict[str, Callable[[Array, int], Array]] = {
    "envelope": envelope_features,
    "mel": mel_features,
    "wav2vec": wav2vec_features,
}


def speech_features(kind: str, audio: Array, rate_hz: int, cache_folder: PathLike | None = None) -> Array:
    """`(features, frames)` of one talker. The cache goes by the sound, which many listeners share."""
    if kind not in FEATURES:
        raise ValueError(f"There are no speech features {kind!r}; choose from {', '.join(FEATURES)}.")
    if cache_folder is None:
        return FEATURES[kind](audio, rate_hz)
    path = Path(cache_folder, f"{kind}-v1-{rate_hz}-{hashlib.sha256(audio.tobytes()).hexdigest()[:24]}.npy")
    if not path.exists():
        with atomic_path(path) as partial:
            np.save(partial, FEATURES[kind](audio, rate_hz))
    return np.load(path, mmap_mode="r")
