"""Play a recording as two LSL streams, in real time."""

import time
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from tfga_nb.closed_loop.extra import library
from tfga_nb.closed_loop.lsl import StreamForm, open_outlet
from tfga_nb.signals.audio import Array, as_mono
from tfga_nb.signals.eeg import Alignment, Raw, read_samples
from tfga_nb.signals.short_lag import hop_samples

WAIT_SECONDS, WAIT_FOR_THE_OTHER_SECONDS = 20, 2


def wait_for_a_listener(outlets: list[Any]) -> None:
    """For a while, so that the start is not lost."""
    for enough, seconds in ((any, WAIT_SECONDS), (all, WAIT_FOR_THE_OTHER_SECONDS)):
        ends = time.monotonic() + seconds
        while time.monotonic() < ends and not enough(outlet.have_consumers() for outlet in outlets):
            time.sleep(0.02)


class Replay:
    def __init__(self, audio: Array, rate_hz: int, raw: Raw, alignment: Alignment) -> None:
        self.audio, self.rate_hz, self.raw = audio if len(audio) <= 2 else as_mono(audio)[None], rate_hz, raw
        self.first, self.stop, self.eeg_rate_hz = alignment.locate(raw, audio.shape[1] / rate_hz)

    def open(self, audio_stream: str, eeg_stream: str) -> None:
        sides = ("mono",) if len(self.audio) == 1 else ("left", "right")
        self.outlets = [
            open_outlet(audio_stream, "Audio", StreamForm(self.rate_hz, sides)),
            open_outlet(eeg_stream, "EEG", StreamForm(self.raw.info["sfreq"], tuple(self.raw.ch_names)), "double64"),
        ]

    def play(self) -> None:
        """Each block goes out when its last sample is due, stamped as a recorder would stamp it."""
        clock, hop, samples = library("pylsl").local_clock, hop_samples(self.rate_hz), self.audio.shape[1]
        unsent, read, sent, began = np.empty((len(self.raw.ch_names), 0)), self.first, 0, clock()
        with tqdm(desc="Playing", total=round(samples / self.rate_hz), unit="s", leave=False, disable=None) as bar:
            for start in range(0, samples, hop):
                end = min(start + hop, samples)
                due = min(int(end / self.rate_hz * self.eeg_rate_hz), self.stop - self.first) - sent
                if due > unsent.shape[1]:
                    until = min(read + round(self.eeg_rate_hz), self.stop)
                    unsent = np.hstack([unsent, 1e6 * read_samples(self.raw, range(len(unsent)), read, until)])
                    read = until
                wait = began + end / self.rate_hz - clock()
                began -= wait if wait < -0.5 else 0  # after being suspended, go on from here
                time.sleep(max(wait, 0))
                self.outlets[0].push_chunk(self.audio[:, start:end].T, began + (end - 1) / self.rate_hz)
                if due:
                    self.outlets[1].push_chunk(unsent[:, :due].T, began + (sent + due - 1) / self.eeg_rate_hz)
                    unsent, sent = unsent[:, due:], sent + due
                bar.update(end // self.rate_hz - bar.n)
