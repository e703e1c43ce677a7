"""The rules on real EEG, with switches constructed by exchanging an envelope and a shifted copy of it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm.auto import tqdm

from tfga_nb.attention.components import HOP_SAMPLES, Matches
from tfga_nb.attention.linear_decoder import LinearDecoder
from tfga_nb.attention.margins import HOP_SECONDS, Evidence, stamps
from tfga_nb.attention.steering import RULES
from tfga_nb.base.files import PathLike
from tfga_nb.base.tables import write_csv
from tfga_nb.evaluation.held_out import CrossValidation, cut_folds
from tfga_nb.reproduce.dtu_excerpt import block_of, excerpt_files, load_listener, with_pools
from tfga_nb.reproduce.sgad import SGADExperiment, save_comparison, score_rules
from tfga_nb.signals.audio import Array
from tfga_nb.signals.causal import DECODER_RATE_HZ
from tfga_nb.signals.correlation import pearson
from tfga_nb.signals.recipe import band_pass
from tfga_nb.training.steering import exchanged, exchanged_evidence, fit_steering

DRAWS = 10


def out_of_fold(eeg: Array, envelope: Array) -> Array:
    """`(2, trials * samples)`: the reconstruction, by decoders that never saw that passage, and the envelope."""
    # Every trial has the same envelope, so holding out a trial would hold out nothing.
    reconstructions = LinearDecoder(DECODER_RATE_HZ).out_of_fold(list(eeg), [envelope] * len(eeg))
    return np.stack([np.concatenate(reconstructions), np.tile(envelope, len(eeg))], dtype=np.float32)


def with_shifted_copy(signals: Array, rng: np.random.Generator) -> Array:
    """Add a second stream to a reconstruction and its envelope."""
    return np.vstack([signals, np.roll(signals[1], rng.integers(10 * DECODER_RATE_HZ, 40 * DECODER_RATE_HZ))])


def construct(
    listeners: Sequence[Array], mean_stay: float | None, rng: np.random.Generator, window_seconds: float = 1
) -> Evidence:
    """Ten sequences for each listener, each with its own shift and switches."""
    sequences = (with_shifted_copy(listener, rng) for listener in listeners for _ in range(DRAWS))
    return exchanged_evidence(sequences, mean_stay, rng, window_seconds)


def dying(signals: Array, death: int) -> Tensor:
    """The matches if the EEG runs backwards from the window `death` on."""
    dead, first = signals.copy(), death * HOP_SAMPLES
    dead[0, :, first:] = signals[0, :, first:][:, ::-1]
    return torch.tensor(Matches(dead)()).float()


def steered_scores(files: Sequence[Path], rng: np.random.Generator) -> pd.DataFrame:
    """A row for each listener, sequence and rule, with a switch a minute and the decoder that `calibrate` fits.

    `accuracy` is the share of time on the right stream. The rules are fitted on the other half of the passage.
    """
    rows = []
    for name, trials, pool in tqdm(with_pools(files), "Steering", len(files), unit="listener"):
        signals = CrossValidation(cut_folds(trials, block_of(trials)), pool).run().signals
        halves = [np.flatnonzero(trial.attended >= 0) * 2 // len(trial.attended) for trial in trials]
        late = np.concatenate(halves) == 1
        fitted = [fit_steering(signals[..., half], 60) for half in (~late, late)]
        for draw in range(DRAWS):
            streams, attended = exchanged(signals, 60, rng)
            heard = np.concatenate([signals[:1], streams])
            correlations = torch.tensor(Matches(heard)()).float()
            ends = np.round(stamps(len(correlations)) * DECODER_RATE_HZ).astype(int) - 1
            death = round(len(correlations) * rng.uniform(0.2, 0.5))
            watched = fitted[draw % 2].watchdog(dying(heard, death), hindsight=False)[death:]
            noticed = HOP_SECONDS * np.argmax(np.append(watched < 0.5, True))  # or else the end
            for rule in RULES:
                probability, trust = np.where(late[ends], *(np.array(one(correlations, rule)) for one in fitted))
                right = np.sign(probability - 0.5) == 2 * attended[ends] - 1
                rows.append(
                    {"listener": name, "trial": draw, "model": rule, "accuracy": right.mean()}
                    | {"distrusted": np.mean(trust < 0.5), "live_seconds_trusting_dead_eeg": noticed}
                )
    return pd.DataFrame(rows).assign(data="real EEG, constructed switches every 60 s")


def reproduce_real(out: PathLike, data: PathLike, seed: int = 0) -> pd.DataFrame:
    """Compare the rules on a folder of `S<n>.npz` files, write `sgad_real*.csv`, and return the summary."""
    files, listeners = excerpt_files(data), {}
    for file in tqdm(files, "Fitting decoders", unit="listener"):
        *signals, rate_hz = load_listener(file)
        step = rate_hz // DECODER_RATE_HZ
        listeners[file.stem] = out_of_fold(*(band_pass(x, rate_hz, 1, 9)[..., ::step] for x in signals))
    rng, names, tables = np.random.default_rng(seed), list(listeners), []
    common = {"decoder": "linear", "protocol": "time blocks", "seed": seed}
    for mean_stay, fold in tqdm([(stay, fold) for stay in (18, 60) for fold in range(3)], "Comparing rules"):
        parts = [names[(fold + offset) % 3 :: 3] for offset in range(3)]
        evidence = [construct([listeners[name] for name in part], mean_stay, rng) for part in parts]
        tested = pd.DataFrame([{"listener": name, "trial": draw} for name in parts[2] for draw in range(DRAWS)])
        rows = score_rules(evidence, tested, SGADExperiment(seed=seed), ablations=False)
        tables.append(rows.assign(data=f"real EEG, constructed switches every {mean_stay} s", **common))

    write_csv(Path(out, "sgad_real_follow.csv"), steered_scores(files, np.random.default_rng(seed)).assign(seed=seed))
    by_window = []
    for name, seconds in [(name, seconds) for name in names for seconds in (1, 2, 5, 10, 20, 30)]:
        steady = construct([listeners[name]], None, rng, seconds)
        accuracy = float(((steady.margins > 0) == steady.labels).float().mean())
        tracking = float(pearson(*listeners[name]))
        by_window.append({"listener": name, "tracking": tracking, "window_seconds": seconds, "accuracy": accuracy})
    windows = pd.DataFrame(by_window).assign(model="linear", data="real EEG", seed=seed)
    write_csv(Path(out, "sgad_real_windows.csv"), windows)
    return save_comparison(out, "sgad_real", pd.concat(tables, ignore_index=True))
