"""Decode the sound of any file, block by block, and say when some of it is missing."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tfga_nb.base.files import PathLike, existing_file

log = logging.getLogger(__name__)

MAX_AUDIO_HOURS = 6
CUT_SHORT = "%s is cut short or damaged, and is read as far as it goes."
# FFmpeg would give all Opus at 48 kHz, skip a FLAC's damaged frames unseen, and misread big-endian WAV.
FOR_LIBSNDFILE = re.compile(rb"OggS.{24}(\x01vorbis|OpusHead)|fLaC.{18}(?!\0{4})|RIFX", re.DOTALL)
Blocks = Iterator[tuple[NDArray[np.float32], int]]  # (samples, channels), and their rate


def _libsndfile_blocks(sound: Any, path: Path) -> Blocks:
    while len(block := sound.read(1 << 18, dtype="float32", always_2d=True)):
        yield block, sound.samplerate
    if "lacks an end-of-stream" in sound.extra_info:
        log.warning(CUT_SHORT, path)


def _ffmpeg_blocks(stream: Any, path: Path) -> Blocks:
    """Where sound was lost, silence takes its place, so that the rest keeps its time."""
    import av

    as_floats, due, form = av.AudioResampler("flt"), None, None
    for packet in stream.container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            continue
        for frame in frames:
            rate_hz, channels, time = frame.sample_rate, frame.layout.nb_channels, frame.time
            if (form := form or (rate_hz, channels)) != (rate_hz, channels):
                raise ValueError(f"{path} changes its rate or its channels part of the way through; export it again.")
            if due and time and (lost := time - due) > 0.03:
                log.warning("%s lacks %.2f s at %.1f s, which is read as silence.", path, lost, due)
                yield np.broadcast_to(np.float32(0), (round(lost * rate_hz), channels)), rate_hz
            due = None if time is None else time + frame.samples / rate_hz
            for floats in as_floats.resample(frame):
                yield np.asarray(floats.to_ndarray(), np.float32).reshape(-1, channels), rate_hz


def _wav_options(file: BinaryIO, path: Path) -> dict[str, str]:
    """FFmpeg keeps quiet about a WAV that is shorter than it states, and stops early in one that is longer."""
    file.seek(4)
    file.seek(stated := 8 + int.from_bytes(file.read(4), "little"))
    unstated = not 44 < stated < 0x7FFF0000  # what writers put there until they know
    surplus = 0 if unstated or file.read(3) == b"ID3" else path.stat().st_size - stated
    if surplus < -8:
        log.warning(CUT_SHORT, path)
    for_speed = {"max_size": "65536", "max_probe_packets": "1"}
    return for_speed | ({"ignore_length": "1"} if surplus > 1_024 else {})


@contextmanager
def _open_sound(path: Path) -> Iterator[tuple[Blocks, float]]:
    """The blocks, and the seconds that the header states: 0 if it does not know."""
    import av
    import soundfile

    with path.open("rb") as file:
        if not (head := file.read(40)):
            raise ValueError(f"{path} holds no audio; give a recording.")
        wav = _wav_options(file, path) if head[:4] + head[8:12] == b"RIFFWAVE" else {}
        file.seek(0)
        try:
            if FOR_LIBSNDFILE.match(head):
                with soundfile.SoundFile(file) as sound:
                    yield _libsndfile_blocks(sound, path), sound.frames / sound.samplerate
                return
            # With no protocol, a playlist cannot open other files or addresses.
            with av.open(file, "r", container_options={"protocol_whitelist": "none", **wav}) as container:
                if (stream := container.streams.best("audio")) is None:
                    raise ValueError(f"Cannot read {path} as audio (it has no sound); give a recording.")
                guessed = "ignore_length" in wav if wav else container.duration_estimation_method == "bitrate"
                stated = 0 if guessed else (stream.duration or 0) * (stream.time_base or 0)
                yield _ffmpeg_blocks(stream, path), float(stated)
        except (av.FFmpegError, soundfile.LibsndfileError) as error:
            raise ValueError(
                f"Cannot read {path} as audio: it is damaged, cut short or of another kind; copy or export it again."
            ) from error


def sound_blocks(path: PathLike) -> Blocks:
    """All the sound of an audio or video file."""
    seconds = 0.0
    with _open_sound(existing_file(path)) as (blocks, stated):
        for block, rate_hz in blocks:
            if max(seconds := seconds + len(block) / rate_hz, stated) > MAX_AUDIO_HOURS * 3600:
                raise ValueError(f"{path} lasts over {MAX_AUDIO_HOURS} hours; save it again in parts.")
            yield block, rate_hz
    if 0 < seconds < stated - 0.1:
        log.warning(CUT_SHORT, path)


def audio_seconds(path: PathLike) -> float:
    """How long a file lasts, by its header if that says."""
    with _open_sound(existing_file(path)) as (blocks, stated):
        return stated or sum(len(block) / rate_hz for block, rate_hz in blocks)
