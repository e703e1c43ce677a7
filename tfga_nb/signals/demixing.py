"""Part two talkers by their places: independent vector analysis of two channels (Ono, 2012).

Spectra are `(2, frames, bins)`. A demixing, `(2 outputs, 2 channels, bins)`, makes each output swing as one voice does.
"""

import sys
from collections.abc import Generator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

type Spectra = NDArray[np.complexfloating[Any, Any]]
type Reals = NDArray[np.floating[Any]]

DEMIXING_FRAME = 4_096  # samples at 16 kHz: long enough to hold most of a room's echo
_HERTZ = fft.rfftfreq(DEMIXING_FRAME, 1 / 16_000)  # at a lower rate, only the first of them
# The treble has most of the bins and little of the voice, and would settle on an order of its own.
_VOICE_BAND = 1 / (1 + (_HERTZ / 2_000) ** 2)


def channel_products(spectra: Spectra) -> Reals:
    """`(frames, 4, bins)`: both powers, and the real and imaginary part of one channel times the other's conjugate."""
    cross = spectra[0] * spectra[1].conj()
    return np.stack([*np.abs(spectra) ** 2, cross.real, cross.imag], axis=1)


def as_matrices(products: Reals, loading: float = 3e-6) -> Spectra:
    """From `(4, bins)` summed products to a `(2, 2, bins)` covariance that can be inverted."""
    left, right, real, imaginary = products.astype(np.float64)
    added, cross = loading * (left + right + 1e-3 * np.mean(left + right)) + 1e-30, real + 1j * imaginary
    return np.array([[left + added, cross], [cross.conj(), right + added]])


def times(rows: Spectra, matrices: Spectra) -> Spectra:
    """The matrix product at each bin, of `(2, 2, bins)` with `(2, columns, bins)`."""
    return rows[:, :1] * matrices[0] + rows[:, 1:] * matrices[1]


def determinant(matrices: Spectra) -> Reals:
    return (matrices[0, 0] * matrices[1, 1] - matrices[0, 1] * matrices[1, 0]).real


def adjugate(matrices: Spectra) -> Spectra:
    return np.array([[matrices[1, 1], -matrices[0, 1]], [-matrices[1, 0], matrices[0, 0]]])


def left_and_right(bins: int) -> Spectra:
    """A start: each ear, less what the other heard 0.3 ms before. In the treble the head's shadow does that work."""
    hertz = _HERTZ[:bins]
    other = -np.exp(-2j * np.pi * hertz * 0.0003 - (hertz / 1_500) ** 4)
    return np.array([[np.ones(bins), other], [other, np.ones(bins)]])


def frame_weights(products: Reals, demixing: Spectra) -> Reals:
    """`(2, frames)`: large where an output is quiet, since those frames show what it must cancel."""
    cross = 2 * demixing[:, 0] * demixing[:, 1].conj()
    terms = np.stack([*np.abs(demixing.swapaxes(0, 1)) ** 2, cross.real, -cross.imag], axis=1)
    terms = (terms / (terms.max() + 1e-30) * _VOICE_BAND[: terms.shape[-1]]).astype(np.float32)
    powers = np.stack([products.reshape(len(products), -1) @ one.ravel() for one in terms]).clip(0)
    powers /= powers.mean(axis=1, keepdims=True) + 1e-30
    return 1 / (powers + 1e-3)


def weighted_products(products: Reals, weights: Reals) -> Reals:
    """`(4, bins)`: the mean over frames."""
    return (weights.astype(np.float32) @ products.reshape(len(products), -1)).reshape(4, -1) / len(products)


def best_demixing(first: Spectra, second: Spectra) -> tuple[Spectra, Spectra]:
    """The generalised eigenvectors of two weighted covariances, in two scalings.

    The first gives every bin an equal say in the next round. The second gives talkers as the channels' mean holds them.
    """
    scale = (first[0, 0] + first[1, 1] + second[0, 0] + second[1, 1]).real
    first, both = first / scale, (first + second) / scale
    mixed = times(first, adjugate(both))  # its left eigenvectors are the rows that are sought
    half_gap = (mixed[0, 0] - mixed[1, 1]) / 2
    root = np.sqrt((half_gap**2 + mixed[0, 1] * mixed[1, 0]).real.clip(0)) * np.array([[-1], [1]])
    one_way = np.stack(np.broadcast_arrays(mixed[1, 0], root - half_gap), axis=1)
    other_way = np.stack(np.broadcast_arrays(root + half_gap, mixed[0, 1]), axis=1)
    # Either may vanish, as it does where a channel holds one talker alone.
    rows = np.where(np.abs(one_way).sum(1, keepdims=True) > np.abs(other_way).sum(1, keepdims=True), one_way, other_way)
    through_both = times(rows, both)
    in_both, in_first = (np.sum(one * rows.conj(), axis=1).real + 1e-60 for one in (through_both, times(rows, first)))
    in_own = np.stack([in_first[0], in_both[1] - in_first[1]]).clip(1e-9 * in_both) * scale
    return rows / np.sqrt(in_own)[:, None], rows * (through_both.mean(axis=1).conj() / in_both)[:, None]


def improve_demixing(products: Reals, demixing: Spectra, say: Reals | float = 1) -> Generator[None, None, Any]:
    """One round, in short slices. It returns what `best_demixing` does. `say` weights the frames."""
    weights, covariances = frame_weights(products, demixing) * say, []
    for own in weights:
        yield
        covariances.append(as_matrices(weighted_products(products, own)))
    yield
    return best_demixing(*covariances)


class Sliced[Result]:
    """Work that is done a slice at a time, between more urgent things."""

    def __init__(self, work: Generator[None, None, Result]) -> None:
        self.work, self.results = work, list[Result]()

    def advance(self, slices: int) -> None:
        try:
            for _ in range(0 if self.results else slices):
                next(self.work)
        except StopIteration as done:
            self.results.append(done.value)

    def finish(self) -> Result:
        self.advance(sys.maxsize)
        return self.results[0]


def causal_filters(wanted: Spectra, products: Reals, start: Reals, rounds: int) -> Generator[None, None, Reals]:
    """`(2, 2, taps)` whose output is nearest to that of the spectra `wanted`, on sound with these `(4, bins)` products.

    Simply cutting the wanted filters short would lose 2 dB in a room. This is conjugate gradients, from `start`.
    """
    covariance = as_matrices(products / (products[:2].mean() + 1e-30), 1e-3)
    inverse = (adjugate(covariance) / determinant(covariance)).astype(np.complex64)
    covariance = covariance.astype(np.complex64)

    def through(filters: Reals, matrices: Spectra, less: Any = 0) -> Reals:
        return fft.irfft(times(fft.rfft(filters, 2 * (wanted.shape[-1] - 1)) - less, matrices))[..., : start.shape[-1]]

    def dot(first: Reals, second: Reals) -> Reals:
        return np.sum(first * second, axis=(1, 2), keepdims=True) + np.float32(1e-30)

    filters: Reals = start
    residual = -through(start, covariance, wanted.astype(np.complex64))
    direction: Reals = np.zeros_like(start)
    size: Reals = np.ones((2, 1, 1), np.float32)
    for _ in range(rounds):
        yield
        descent = through(residual, inverse)
        before, size = size, dot(residual, descent)
        direction = descent + size / before * direction
        change = through(direction, covariance)
        length = size / dot(direction, change)
        filters, residual = filters + length * direction, residual - length * change
    return filters


def second_place(products: Reals, usual: Reals) -> float:
    """The swing in dB of the sound once its main direction is cancelled. With no second place, steady noise is left."""
    covariance = as_matrices(usual, 1e-4)
    (left, cross), (_, right) = covariance
    least = (left + right).real / 2 - np.hypot((left - right).real / 2, np.abs(cross))
    if least.sum() < 1.5e-4 * (left + right).real.sum():  # hardly more than was added: what is left is rounding
        return 0.0
    rows = np.where(left.real > right.real, [-cross.conj(), left - least], [right - least, -cross])
    rows /= np.linalg.norm(rows, axis=0) + 1e-60
    levels = 10 * np.log10(frame_weights(products, rows[None])[0][products[:, 0, 20] > 0])
    return float(np.subtract(*np.percentile(levels, [75, 25]))) if len(levels) else 0.0


def overlap(spectra: Reals) -> float:
    """The share of two `(2, bins)` power spectra that lies under both: about 0.2 for two voices."""
    return float(spectra.min(axis=0).sum() / (spectra.sum() + 1e-30))


def held_to(spectra: Spectra, mixture: Spectra) -> Spectra:
    """Streams that add up to the `(frames, bins)` mixture, and in no frame are much louder than it.

    Filters that have heard only one talker can be very large for a direction from which another then speaks.
    """
    apart = spectra[0] - spectra[1]
    room = np.linalg.norm(mixture, axis=1, keepdims=True) / (np.linalg.norm(apart, axis=1, keepdims=True) + 1e-20)
    apart = apart * np.minimum(room / 0.6, 1) ** 2
    return np.stack([mixture + apart, mixture - apart]) / 2


def leak(spectra: Spectra) -> float:
    """The usual ratio of the weaker output's power to the stronger's: 0.002 for two clean voices, 0.02 in a room."""
    weaker, stronger = np.minimum(*(sizes := np.abs(spectra) + 1e-20)), np.maximum(*sizes)
    return float(np.exp(np.sum(stronger * np.log((weaker / stronger) ** 2 + 1e-6)) / np.sum(stronger)))


def hand_back(spectra: Spectra, leaked: float) -> Spectra:
    """Move what is far weaker in one output than in the other over to that one. Mostly it is the other's echo."""
    powers = np.abs(spectra) ** 2 + np.float32(1e-30)
    moved = spectra * (1 - np.sqrt(powers / (powers + min((leaked / 0.025) ** 2, 1) * powers[::-1])))
    return spectra - moved + moved[::-1]
