"""Separation by place as the sound arrives: short causal filters, refitted twice a second to what was just heard."""

from collections import deque
from collections.abc import Generator

import numpy as np
import torch
from scipy import fft

from tfga_nb.signals.audio import Array
from tfga_nb.signals.demixing import (
    DEMIXING_FRAME,
    Reals,
    Sliced,
    Spectra,
    as_matrices,
    causal_filters,
    channel_products,
    hand_back,
    held_to,
    improve_demixing,
    leak,
    left_and_right,
    second_place,
    times,
    weighted_products,
)
from tfga_nb.signals.short_lag import Late, audio_of, lopsided_window, spectra_of, synthesis_window

ROUND_HOPS, FRAME_HOPS, FRAME_STEP_HOPS = 64, 32, 8
FILTER_LOOK_AHEAD_HOPS = 7 / 16  # 3.5 ms
KEPT_ROUNDS, ITERATIONS, AFRESH_FRAMES = 6, 6, 128
KEPT_FRAMES, FADING_FRAMES = 192, 64  # 12 s are kept, and the older count less


def look_ahead_samples(hop: int) -> int:
    return int(FILTER_LOOK_AHEAD_HOPS * hop)


def ears_delay(hop: int) -> int:
    """A hop to fill, a hop for the spectra to overlap, and the look-ahead of the filters."""
    return 2 * hop + look_ahead_samples(hop)


def _with_bins(spectra: Spectra, bins: int) -> Spectra:
    return np.pad(spectra[..., :bins], [(0, 0), (0, 0), (0, max(bins - spectra.shape[-1], 0))])


def _delay(bins: int, hops: float) -> Spectra:
    return np.exp(-2j * np.pi * np.arange(bins) * hops / FRAME_HOPS)


class LiveEars:
    """From blocks of two channels to as much of two streams, `ears_delay` late.

    The refit takes one short slice for each hop, so it holds no block up, and its result does not depend on the blocks.
    """

    def __init__(self, hop: int) -> None:
        self.hop, self.size = hop, fft.next_fast_len(FRAME_HOPS * hop // 2 + 2 * hop, real=True)
        self.bins, self.late = min(DEMIXING_FRAME, FRAME_HOPS * hop) // 2 + 1, Late(look_ahead_samples(hop))
        self.audio = np.zeros((2, (ROUND_HOPS + FRAME_HOPS) * hop), np.float32)
        self.products, self.frames = np.zeros((KEPT_FRAMES, 4, self.bins), np.float32), 0
        self.demixing = left_and_right(self.bins)
        self.usually_apart = self.demixing[0] - self.demixing[1]
        self.taps: Reals = np.zeros((2, 2, self.bins - 1), np.float32)
        unchanged = np.eye(2)[..., None] / 2 * fft.rfft(np.arange(self.size) == look_ahead_samples(hop))
        self.filters = self.earlier_filters = unchanged.astype(np.complex64)
        self.fresh, self.second_places = False, deque[float](maxlen=KEPT_ROUNDS)  # of the latest fits
        self.refit: Sliced[Spectra] | None = None
        self.windows = lopsided_window(hop, 4, torch.device("cpu")), synthesis_window(hop, 4, torch.device("cpu"))
        self.filtered, self.tail = np.zeros((3, 3 * hop), np.float32), torch.zeros(2, 1, hop)
        self.spectra, self.leaked = list[Spectra](), 1.0
        self.waiting, self.ready, self.hops = np.zeros((2, 0), np.float32), np.zeros((2, hop), np.float32), 0

    def push(self, audio: Array) -> Array:
        self.waiting, pieces = np.hstack([self.waiting, audio]), [self.ready]
        while hops := min(self.waiting.shape[1] // self.hop, ROUND_HOPS - self.hops):
            block, self.waiting = np.split(self.waiting, [hops * self.hop], axis=1)
            pieces.append(self._separate(block))
            self.hops = (self.hops + hops) % ROUND_HOPS
            if not self.hops:
                self._next_round()
        output, self.ready = np.split(np.hstack(pieces), [audio.shape[1]], axis=1)
        return output

    def _separate(self, block: Array) -> Array:
        hops = block.shape[1] // self.hop
        self.audio = np.hstack([self.audio[:, block.shape[1] :], block])
        fresh = np.vstack([self._filter(hops), self.late(block.mean(axis=0))])
        self.filtered = np.hstack([self.filtered[:, -3 * self.hop :], fresh])
        spectra = spectra_of(torch.from_numpy(self.filtered), self.windows[0], self.hop).numpy()
        self.spectra.append(held_to(spectra[:2], spectra[2]))
        cleaned = torch.from_numpy(hand_back(self.spectra[-1], self.leaked))
        streams, self.tail = audio_of(cleaned, self.windows[1], self.tail)
        if self.refit:
            self.refit.advance(hops)
        return streams.numpy()

    def _next_round(self) -> None:
        if self.refit:
            self.earlier_filters, self.filters, self.fresh = self.filters, self.refit.finish(), True
        self.leaked, self.spectra = leak(np.hstack([one[..., :257] for one in self.spectra])), []
        self.refit = Sliced(self._refit(self.audio))

    def _filter(self, hops: int) -> Array:
        pieces = []
        for end in self.audio.shape[1] - self.hop * np.arange(hops)[::-1]:
            spectra = fft.rfft(self.audio[:, None, end - self.size : end])
            piece = fft.irfft(times(self.filters, spectra), self.size)[:, 0, -self.hop :]
            if self.fresh:  # a sudden change of filters would click
                before = fft.irfft(times(self.earlier_filters, spectra), self.size)[:, 0, -self.hop :]
                piece, self.fresh = before + np.linspace(0, 1, self.hop, dtype=np.float32) * (piece - before), False
            pieces.append(piece)
        return np.hstack(pieces)

    def _in_usual_order(self, to_talkers: Spectra, usual: Reals) -> Spectra:
        apart = to_talkers[0] - to_talkers[1]
        sign = -1 if np.vdot(self.usually_apart, times(apart[None], as_matrices(usual))).real < 0 else 1
        self.usually_apart = 0.8 * self.usually_apart + 0.2 * sign * apart
        return to_talkers[::sign]

    def _refit(self, audio: Array) -> Generator[None, None, Spectra]:
        frame = FRAME_HOPS * self.hop
        window = np.hanning(frame).astype(np.float32)
        for start in range(FRAME_STEP_HOPS * self.hop, audio.shape[1] - frame + 1, FRAME_STEP_HOPS * self.hop):
            yield
            spectra = _with_bins(fft.rfft(audio[:, None, start : start + frame] * window), self.bins)
            self.products[self.frames % KEPT_FRAMES], self.frames = channel_products(spectra)[0], self.frames + 1
        products = self.products[: self.frames]
        say: Reals = np.exp(-((self.frames - 1 - np.arange(len(products))) % KEPT_FRAMES) / FADING_FRAMES)
        if self.frames <= AFRESH_FRAMES:  # an early fit often has the talkers exchanged in part, and would hand that on
            self.demixing = left_and_right(self.bins)
        for _ in range(ITERATIONS):
            yield
            self.demixing, to_talkers = yield from improve_demixing(products, self.demixing, say)
        yield
        usual = weighted_products(products, say)
        yield
        self.second_places.append(second_place(products, usual))
        yield
        wanted = self._in_usual_order(to_talkers, usual) * _delay(self.bins, FILTER_LOOK_AHEAD_HOPS)
        self.taps = yield from causal_filters(wanted, usual, self.taps, 16)
        yield
        # The same filters at the audio's own rate, with a look-ahead of whole samples.
        spectra = _with_bins(fft.rfft(self.taps, 2 * (self.bins - 1)), frame // 2 + 1)
        rounding = look_ahead_samples(self.hop) / self.hop - FILTER_LOOK_AHEAD_HOPS
        taps = fft.irfft(spectra * _delay(frame // 2 + 1, rounding), frame)[..., : frame // 2]
        yield
        return fft.rfft(taps.astype(np.float32), self.size)
