"""Streams of Lab Streaming Layer, read on a thread of their own so that finding one again holds no sound up."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from queue import Queue
from typing import Any, NamedTuple

from tfga_nb.closed_loop.clocks import Chunk
from tfga_nb.closed_loop.extra import library


class StreamForm(NamedTuple):
    rate_hz: float
    channel_names: tuple[str, ...]  # empty where a channel has none


def open_outlet(name: str, kind: str, form: StreamForm, number_format: str = "float32") -> Any:
    pylsl = library("pylsl")
    info = pylsl.StreamInfo(name, kind, len(form.channel_names), form.rate_hz, number_format, f"tfga {name}")
    info.set_channel_labels(list(form.channel_names))
    return pylsl.StreamOutlet(info, max_buffered=10)


def _labels(info: Any) -> Sequence[str]:
    channel, labels = info.desc().child("channels").child("channel"), []
    for _ in range(info.channel_count()):
        labels.append("" if channel.empty() else channel.child_value("label"))
        channel = channel if channel.empty() else channel.next_sibling()
    return labels


class StreamReader:
    """Puts chunks on `chunks`, and looks for the stream again whenever it is lost. `form` is None until it is found."""

    def __init__(self, name: str) -> None:
        self.name, self.pylsl, self.closing = name, library("pylsl"), threading.Event()
        self.chunks: Queue[Chunk] = Queue()
        self.form: StreamForm | None = None
        self.error: Exception | None = None
        self.others: list[str] = []
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def close(self) -> None:
        self.closing.set()
        self.thread.join(3)

    def _run(self) -> None:
        try:
            while not self.closing.is_set():
                # By listing all, since a name in a query would be read as XPath.
                streams = self.pylsl.resolve_streams(1)  # known peers are asked only after half a second
                self.others = sorted({one.name() for one in streams})
                if len(found := [one for one in streams if one.name() == self.name]) > 1:
                    raise ValueError(f"{len(found)} streams are named {self.name!r}; stop or rename all but one.")
                with suppress(self.pylsl.util.LostError, self.pylsl.util.TimeoutError):
                    for info in found:
                        self._read(info)
        except Exception as error:  # handed to the thread that listens
            self.error = error

    def _read(self, found: Any) -> None:
        if not found.nominal_srate() or found.channel_format() == self.pylsl.cf_string:
            raise ValueError(f"The stream {self.name!r} holds markers, and no signal at a steady rate; name another.")
        inlet = self.pylsl.StreamInlet(found, 10, recover=False, processing_flags=self.pylsl.proc_clocksync)
        form = StreamForm(found.nominal_srate(), tuple(_labels(inlet.info(2))))
        if self.form not in (None, form):
            raise ValueError(f"The stream {self.name!r} came back with another rate or other channels; listen again.")
        inlet.time_correction(2)
        inlet.open_stream(2)
        self.form = form
        while not self.closing.is_set():
            samples, times = inlet.pull_chunk(0.2, 4_096, min_samples=1, as_numpy=True)
            if len(times):
                self.chunks.put(Chunk(samples.T, times))
