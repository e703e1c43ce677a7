"""A sound card's microphones and headphones."""

from collections import deque
from queue import Queue
from typing import Any

import numpy as np

from tfga_nb.closed_loop.clocks import Chunk
from tfga_nb.closed_loop.extra import library
from tfga_nb.closed_loop.lsl import StreamForm
from tfga_nb.signals.audio import Array
from tfga_nb.signals.short_lag import hop_samples

LONGEST_QUEUE_SECONDS, PATIENCE_SECONDS = 0.012, 2.0


def describe_device(name: str, kind: str) -> dict[str, Any]:
    """The "input" or "output" device with this number or these words in its name, or the "default" one."""
    sounddevice = library("sounddevice")
    try:
        return sounddevice.query_devices(None if name == "default" else int(name) if name.isdigit() else name, kind)
    except (ValueError, sounddevice.PortAudioError) as error:
        known = [f"{one['index']} {one['name']}" for one in sounddevice.query_devices() if one[f"max_{kind}_channels"]]
        raise ValueError(
            f"There is not one {kind} device {name!r}; this machine has {', '.join(known) or 'none'}."
        ) from error


def _started(kind: str, device: dict[str, Any], rate_hz: int, callback: Any) -> Any:
    sounddevice = library("sounddevice")
    settings = rate_hz, hop_samples(rate_hz), device["index"], min(device[f"max_{kind}_channels"], 2), "float32", "low"
    try:
        stream = getattr(sounddevice, f"{kind.title()}Stream")(*settings, callback=callback)
        stream.start()
    except sounddevice.PortAudioError as error:
        raise ValueError(f"{device['name']} does not open at {rate_hz} Hz ({error}); choose another {kind}.") from error
    return stream


class Microphones:
    """As a `StreamReader`, for the first two channels of a sound card."""

    def __init__(self, name: str) -> None:
        device, self.clock = describe_device(name, "input"), library("pylsl").local_clock
        self.name, self.rate_hz, self.others = device["name"], round(device["default_samplerate"]), list[str]()
        self.chunks: Queue[Chunk] = Queue()
        self.error: Exception | None = None
        self.stream = _started("input", device, self.rate_hz, self._record)
        self.form: StreamForm | None = StreamForm(self.rate_hz, ("",) * self.stream.channels)

    def _record(self, block: Array, samples: int, time: Any, status: Any) -> None:
        age = time.currentTime - time.inputBufferAdcTime  # some drivers know neither
        first = self.clock() - (age if 0 < age < 1 else samples / self.rate_hz)
        self.chunks.put(Chunk(block.T.copy(), first + np.arange(samples) / self.rate_hz))

    def close(self) -> None:
        self.stream.close()


class Headphones:
    """Plays what it is given as soon as it can. A backlog that lasts is dropped, so that lag cannot build up."""

    def __init__(self, device: dict[str, Any], rate_hz: int) -> None:
        self.rate_hz, self.arrived, self.waiting = rate_hz, deque[Array](), np.zeros(0, np.float32)
        self.backlogs = deque[int](maxlen=round(PATIENCE_SECONDS * rate_hz / hop_samples(rate_hz)))
        self.stream = _started("output", device, rate_hz, self._play)

    def write(self, audio: Array) -> None:
        self.arrived.append(audio)

    def _play(self, block: Array, samples: int, time: Any, status: Any) -> None:
        self.waiting = np.concatenate([self.waiting, *(self.arrived.popleft() for _ in range(len(self.arrived)))])
        self.backlogs.append(len(self.waiting) - samples)
        if len(self.backlogs) == self.backlogs.maxlen and min(self.backlogs) > LONGEST_QUEUE_SECONDS * self.rate_hz:
            self.waiting = self.waiting[min(self.backlogs) :]
            self.backlogs.clear()
        block[:] = 0
        if len(self.waiting) >= samples:
            block[:], self.waiting = self.waiting[:samples, None], self.waiting[samples:]

    def close(self) -> None:
        self.stream.close()
