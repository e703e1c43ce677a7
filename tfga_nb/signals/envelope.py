"""The slow rise and fall of speech, which the brain follows."""

import numpy as np

from tfga_nb.signals.audio import Array


def envelope(audio: Array, audio_rate_hz: float, rate_hz: float) -> Array:
    """The compressed magnitude of `(..., samples)` audio, at `rate_hz`."""
    samples, step = audio.shape[-1], audio_rate_hz / rate_hz
    centres = np.arange(max(round(samples / step), 1)) * step
    edges = np.clip(np.round(np.append(centres - step / 2, centres[-1] + step / 2)), 0, samples).astype(int)
    compressed = np.abs(audio[..., : edges[-1]], dtype=np.float32)
    sums = np.add.reduceat(np.power(compressed, 0.6, out=compressed), edges[:-1], axis=-1)
    return (sums / np.diff(edges)).astype(np.float32)
