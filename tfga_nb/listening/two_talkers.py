"""Tell a file with one talker in each channel from ordinary stereo."""

import logging

import numpy as np
from scipy import ndimage, signal

from tfga_nb.signals.audio import Array, resample
from tfga_nb.signals.envelope import envelope

log = logging.getLogger(__name__)

VOICE_RATE_HZ, LEVEL_RATE_HZ = 2_000, 32  # below 1 kHz a head casts little shadow, so both ears hear the same syllables
DIP_DB, LEAST_SHARE_OF_DIPS, MOST_LIKENESS = 8, 0.025, 0.42


def syllables(channels: Array, rate_hz: int) -> Array:
    """How many dB each channel lies above or below its level of the half second around."""
    outlines = envelope(np.diff(resample(channels, rate_hz, VOICE_RATE_HZ)), VOICE_RATE_HZ, LEVEL_RATE_HZ)
    levels = 20 / 0.6 * np.log10(outlines + 0.02 * outlines.max() + 1e-12)
    return levels - ndimage.median_filter(levels, (1, LEVEL_RATE_HZ // 2 + 1))


def holds_two_talkers(channels: Array, rate_hz: int) -> bool:
    """Whether both of two channels rise and fall as speech does, and not together at any delay up to a second."""
    if len(channels) != 2 or channels.shape[1] < 2 * rate_hz:
        return False
    left, right = swings = syllables(channels, rate_hz)
    together = signal.correlate(np.pad(left, LEVEL_RATE_HZ), right, "valid").max()
    speaking = np.mean(swings < -DIP_DB, axis=1) > LEAST_SHARE_OF_DIPS  # clicks, beeps and knocks only rise
    return bool(speaking.all() and together < MOST_LIKENESS * np.linalg.norm(swings, axis=1).prod())


def are_streams(channels: Array, rate_hz: int, stated: bool | None) -> bool:
    """Whether `(channels, samples)` are the two clean talkers: as `stated`, or else as they sound."""
    if stated and (len(channels) != 2 or np.array_equal(*channels)):
        raise ValueError("Streams need two different channels, one for each clean talker; give a stereo file.")
    if stated is None and holds_two_talkers(channels, rate_hz):
        log.warning("Each channel holds its own talker, so they are the streams: a on the left, b on the right.")
        return True
    return bool(stated)
