"""Find bad channels, and take out blinks and muscle, with no hand on the mouse."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tfga_nb.signals.audio import Array
from tfga_nb.signals.breaks import CUT_OUT, SKIPPED
from tfga_nb.signals.eeg import Raw, as_raw, read_span
from tfga_nb.signals.electrodes import Montage, interpolation_matrix
from tfga_nb.signals.raw import annotated
from tfga_nb.signals.recipe import Recipe, band_pass, resample_eeg

log = logging.getLogger(__name__)


def find_bad_channels(eeg: Array, montage: Montage) -> list[int]:
    """The channels that stray furthest from their neighbours, if far: at most a tenth of all."""
    nearest = np.argsort(-montage.directions @ montage.directions.T, axis=1)[:, 1:7]
    eeg = eeg[:, :: 1 + eeg.shape[1] // 10_000]
    straying = np.array(
        [np.median(np.abs(own - np.median(eeg[near], axis=0))) for own, near in zip(eeg, nearest, strict=True)]
    )
    worst = np.argsort(-straying)[: len(eeg) // 10]
    return sorted(int(channel) for channel in worst if straying[channel] > 5 * np.median(straying))


def is_artefact(topography: NDArray[np.float64], course: Array, rate_hz: float, montage: Montage) -> bool:
    """Whether one independent component comes from the eyes or a muscle. The rules are ours; the paper gives none."""
    share = (topography - np.median(topography)) ** 2
    share /= share.sum()
    _, forward, up = montage.directions.T
    near_eyes = (forward > 0.5) & (up < 0.45)
    slow, middle, fast = (band_pass(course, rate_hz, *band).var() for band in [(1, 5), (5, 20), (20, rate_hz / 2.1)])
    eyes = share[near_eyes].sum() > max(0.6, 2 * near_eyes.mean()) and slow > middle
    muscle = np.sort(share)[-max(len(share) // 12, 1) :].sum() > 0.6 and fast > slow + middle
    return bool(eyes or muscle)


def artefact_projection(eeg: Array, rate_hz: float, montage: Montage) -> tuple[NDArray[np.float64], int]:
    """The matrix that subtracts the artefacts' components and leaves all else, and how many those are."""
    import mne

    # ICA needs some 20 samples for each weight, and cannot find more sources than the channels span.
    variances = np.linalg.eigvalsh(np.cov(eeg))
    count = int(min(24, (eeg.shape[1] / 20) ** 0.5, np.sum(variances > 1e-6 * variances[-1])))
    if count < 2:
        return np.eye(len(eeg)), 0
    ica = mne.preprocessing.ICA(count, random_state=0, max_iter=200, fit_params={"tol": 1e-3}, verbose="error")
    with warnings.catch_warnings():
        # Gaussian background has no best rotation, so it never settles. Artefacts are far from Gaussian, and do.
        warnings.filterwarnings("ignore", "FastICA did not converge")
        ica.fit(as_raw(eeg, rate_hz, montage.names), decim=1 + eeg.shape[1] // 20_000, verbose="error")
    mixing, unmixing = ica.get_components(), ica.unmixing_matrix_ @ ica.pca_components_[:count]
    courses = (unmixing @ eeg).astype(np.float32)
    found = [index for index in range(count) if is_artefact(mixing[:, index], courses[index], rate_hz, montage)]
    return np.eye(len(eeg)) - mixing[:, found] @ unmixing[found], len(found)


SHORTEST_CLEANING_SECONDS, LONGEST_CLEANING_SECONDS = 30, 600


@dataclass(frozen=True, eq=False)
class Cleaning:
    """What `Recipe.apply` needs to clean one recording, and what was found in it."""

    matrix: NDArray[np.float64]
    repaired: tuple[str, ...]
    components_removed: int
    fitted: bool = True


def fit_cleaning(recipe: Recipe, eeg: Array, rate_hz: float, channel_names: Sequence[str]) -> Cleaning:
    """Fit the cleaning of raw `(channels, samples)`, on a copy without the drifts below 1 Hz, which mislead ICA."""
    if eeg.shape[1] < SHORTEST_CLEANING_SECONDS * rate_hz:
        log.warning(
            "A recording of under %d s is too short to clean, and was only filtered.", SHORTEST_CLEANING_SECONDS
        )
        return Cleaning(np.eye(len(recipe.montage.names)), (), 0, fitted=False)
    eeg = replace(recipe, low_hz=max(recipe.low_hz, 1)).apply(eeg, rate_hz, channel_names, largest=np.inf)
    eeg = eeg[:, eeg.any(axis=0)]
    bad = find_bad_channels(eeg, recipe.montage)
    repair = interpolation_matrix(recipe.montage, bad)
    if not recipe.reference:
        repair -= repair.mean(axis=0)  # the first average still held the bad channels
    projection, removed = artefact_projection(repair.astype(np.float32) @ eeg, recipe.rate_hz, recipe.montage)
    return Cleaning(projection @ repair, tuple(recipe.montage.names[index] for index in bad), removed)


def fit_cleaning_to_file(recipe: Recipe, raw: Raw) -> Cleaning:
    """Fit the cleaning of a whole recording, reading only as much as that needs."""
    picks, rate_hz = recipe.picks(raw.ch_names), raw.info["sfreq"]
    gaps = [(at, length) for text, at, length in annotated(raw) if text in (SKIPPED, CUT_OUT)]
    recorded = raw.duration - sum(length for _, length in gaps)
    seconds = min(recorded, SHORTEST_CLEANING_SECONDS)
    starts = np.linspace(0, recorded - seconds, int(min(recorded, LONGEST_CLEANING_SECONDS) / seconds))
    for at, length in gaps:
        starts[starts >= at] += length
    spans = [(round(start * rate_hz), round(start * rate_hz) + round(seconds * rate_hz)) for start in starts]
    pieces = [read_span(raw, picks, *span, rate_hz, recipe.rate_hz) for span in spans]
    return fit_cleaning(recipe, _joined(pieces), recipe.rate_hz, [raw.ch_names[pick] for pick in picks])


def fit_cleaning_to_pieces(recipe: Recipe, pieces: Sequence[tuple[Array, float, Sequence[str]]]) -> Cleaning:
    """Fit one cleaning to several raw clips, each with its rate and channel names. Lost samples are passed over."""
    names, share = pieces[0][2], LONGEST_CLEANING_SECONDS / len(pieces)
    alike = [(eeg[:, : round(share * rate_hz)], rate_hz) for eeg, rate_hz, own in pieces if own == names]
    return fit_cleaning(recipe, _joined([resample_eeg(*one, recipe.rate_hz) for one in alike]), recipe.rate_hz, names)


def _joined(pieces: Sequence[Array]) -> Array:
    """End to end, each moved to begin where the one before ended. A lost channel stands still; lost time is cut."""
    steps = np.hstack([np.diff(piece, prepend=piece[:, :1]) for piece in pieces])
    return np.nan_to_num(steps[:, np.isnan(steps).mean(axis=0) < 0.5]).cumsum(axis=1, dtype=float).astype(np.float32)
