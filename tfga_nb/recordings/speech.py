"""A bank of voices from which to draw a fresh pair at every step."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import fft
from tqdm.auto import tqdm

from tfga_nb.base.files import ASSETS, PathLike
from tfga_nb.signals.audio import Array, read_audio, resample

SYNTHETIC_SPEECH = ASSETS / "synthetic_speech"
AUDIO_ENDINGS = {".wav", ".flac", ".mp3", ".opus", ".ogg", ".m4a", ".aac", ".aif", ".aiff", ".mp4", ".mov", ".webm"}
AUDIO_RATE_HZ = 16_000
SPEECH_LEVEL = 0.05  # root mean square; it leaves room for the peaks of two talkers


def load_speech(folder: PathLike | None = None, most_seconds: float = 3600) -> dict[str, Array]:
    """Each talker's speech at 16 kHz and a common level, up to `most_seconds` of it. By default, synthetic voices."""
    folder = Path(folder or SYNTHETIC_SPEECH)
    talkers = sorted(folder.glob("[!.]*/"))

    def read(talker: Path) -> list[Array]:
        parts, room = [], round(most_seconds * AUDIO_RATE_HZ)
        for file in sorted(talker.rglob("[!.]*")):
            if file.suffix.lower() in AUDIO_ENDINGS and room > 0:
                parts.append(resample(*read_audio(file), AUDIO_RATE_HZ)[:room])
                room -= len(parts[-1])
        return parts

    heard = Parallel(-1, prefer="threads", return_as="generator")(map(delayed(read), talkers))  # decoding is slow
    speech = {
        talker.name: at_level(np.concatenate(parts))
        for talker, parts in zip(talkers, tqdm(heard, "Reading speech", len(talkers), delay=2), strict=True)
        if any(part.any() for part in parts)
    }
    if len(speech) < 2:
        raise ValueError(
            f"Found {len(speech)} talkers in {folder}; it needs a folder of audio for each of two or more."
        )
    return speech


def longest_talkers(speech: Mapping[str, Array], count: int) -> dict[str, Array]:
    """The `count` talkers who have the most speech."""
    return {name: speech[name] for name in sorted(speech, key=lambda name: -len(speech[name]))[:count]}


def at_level(audio: Array, level: float = SPEECH_LEVEL) -> Array:
    """`audio` scaled to the root mean square `level` along its last axis."""
    return audio * (level / np.sqrt(np.mean(audio**2, axis=-1, keepdims=True) + 1e-12))


def excerpt(speech: Array, samples: int, rng: np.random.Generator) -> Array:
    """A random stretch. Speech that is too short starts again from its beginning."""
    if len(speech) < samples:
        return np.resize(np.roll(speech, rng.integers(len(speech))), samples)
    start = rng.integers(len(speech) - samples + 1)
    return speech[start : start + samples]


def disguised_excerpt(speech: Array, samples: int, rng: np.random.Generator, speed: float) -> Array:
    """A random stretch, played about `speed` times as fast and through a random smooth filter."""
    source = excerpt(speech, fft.next_fast_len(round(samples * speed)), rng)
    spectrum = fft.rfft(source)[: samples // 2 + 1]
    knots = np.sqrt(np.arange(len(spectrum)) / len(spectrum)) * 7  # closer together at low frequencies, like the ear
    spectrum *= np.interp(knots, np.arange(8), 10 ** (rng.normal(0, 3, 8) / 20)).astype(np.float32)
    return fft.irfft(spectrum, samples)


def draw_talkers(speech: Mapping[str, Array], samples: int, rng: np.random.Generator, disguise: bool = True) -> Array:
    """`(2, samples)`: two different talkers, within a few dB of each other if disguised and equally loud if not."""
    voices = list(speech.values())
    # A talker with much speech is drawn more often, though not in proportion: variety of voices matters more.
    chances = np.array([len(voice) for voice in voices]) ** 0.5
    pair = [voices[index] for index in rng.choice(len(voices), 2, replace=False, p=chances / chances.sum())]
    if not disguise:
        return at_level(np.stack([excerpt(voice, samples, rng) for voice in pair]))
    talkers = np.stack([disguised_excerpt(voice, samples, rng, np.exp(rng.uniform(-0.15, 0.15))) for voice in pair])
    return at_level(talkers) * (10 ** (rng.uniform(-2.5, 2.5, (2, 1)) / 20)).astype(np.float32)
