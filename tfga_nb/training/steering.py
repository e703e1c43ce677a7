"""Tune every rule, and its confidence, from trials that may hold no switch at all.

A linear decoder sees a switch only as a change of the matching stream, so exchanging the streams makes switches.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tfga_nb.attention.components import Matches
from tfga_nb.attention.margins import Decoded, Evidence
from tfga_nb.attention.rules import EBD, HMM, PBD, WD, OfflineHMM, Rule
from tfga_nb.attention.sgad import SGAD, fit_sgad
from tfga_nb.attention.steering import Steering
from tfga_nb.attention.watchdog import Watchdog
from tfga_nb.base.seeds import seeded
from tfga_nb.recordings.simulate import draw_switches
from tfga_nb.recordings.trial import attention_labels
from tfga_nb.signals.causal import DECODER_RATE_HZ

Dial = Mapping[float, Rule]


def fixed_rules(train: Evidence) -> dict[str, Dial]:
    """The rules that need no gradient, each at every setting of its dial."""
    signed = (train.margins * (2 * train.labels - 1))[train.labels >= 0]
    scale = max(float(2 * signed.mean() / signed.var()), 1e-6)
    rate = (sum(map(len, train.switches)) + 1) / (len(signed) + 2)
    shares = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0, 1.5, 2.5)
    return {
        "WD": {0: WD()},
        "PBD": {count: PBD(count) for count in range(1, 11)},
        "EBD": {gate: EBD(gate) for gate in (0.3, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.88, 0.91, 0.94, 0.97)},
        "HMM": {share: HMM(share * scale, rate) for share in shares},
        "HMM, offline": {share: OfflineHMM(share * scale, rate) for share in shares},
    }


def exchanged(signals: NDArray[Any], mean_stay: float | None, rng: np.random.Generator) -> tuple[Any, Any]:
    """The last two rows of `signals` as streams that trade places at random, and which holds the first of them."""
    switches, pair = draw_switches(signals.shape[-1] / DECODER_RATE_HZ, mean_stay, rng), signals[-2:]
    attended = attention_labels(int(rng.integers(2)), switches, signals.shape[-1], DECODER_RATE_HZ)
    return np.where(attended == 1, pair[::-1], pair), attended


def exchanged_evidence(
    sequences: Iterable[NDArray[Any]], mean_stay: float | None, rng: np.random.Generator, window_seconds: float = 1
) -> Evidence:
    """Evidence with random switches, from a decoder's outputs for the EEG, the attended and the ignored talker."""
    decoded, attended = [], []
    for signals in sequences:
        streams, labels = exchanged(signals, mean_stay, rng)
        attended.append(labels)
        margins = torch.tensor(np.diff(Matches(np.concatenate([signals[:1], streams]))(window_seconds))).float()
        decoded.append(Decoded(margins[:, 0], margins[:, :0]))
    return Evidence.of(decoded, attended, DECODER_RATE_HZ)


@torch.no_grad()
def best_confidence(rule: Rule, evidence: Evidence) -> tuple[float, float]:
    """The rule's lowest Brier score, to which the crossfade's squared error is proportional, and its confidence."""
    towards_truth = rule(evidence.margins).smoothed * (2 * evidence.labels - 1)
    confidences = torch.logspace(-2, 1.3, 50) / towards_truth.abs().mean().clamp(min=1e-9)
    scores = (-confidences[:, None] * towards_truth.flatten()).sigmoid().square().mean(dim=1)
    return float(scores.min()), float(confidences[scores.argmin()])


def fit_steering(signals: NDArray[Any], mean_stay: float, seed: int = 0) -> Steering:
    """Every rule, fitted to `(3, ..., samples)`: held-out outputs for the EEG, the attended and the ignored talker."""
    rng = np.random.default_rng(seed)

    def excerpts(part: NDArray[Any], count: int) -> Evidence:
        length = min(part.shape[-1], 120 * DECODER_RATE_HZ)
        starts = rng.integers(part.shape[-1] - length + 1, size=count)
        return exchanged_evidence((part[..., start : start + length] for start in starts), mean_stay, rng)

    with seeded(seed):
        sgad, (train, valid) = SGAD(embedding_size=0), np.split(signals, [signals.shape[-1] * 3 // 4], axis=-1)
    fit_sgad(sgad, excerpts(train, 48), excerpts(valid, 16), steps=150, seed=seed)

    evidence, rules, confidence = excerpts(signals, 64), {}, {}
    dials: dict[str, Any] = {**fixed_rules(evidence), "SGAD": {0: sgad}}
    for title, dial in dials.items():
        name = title.lower().replace(", ", "-")
        scored = {rule: best_confidence(rule, evidence) for rule in dial.values()}
        rules[name] = min(scored, key=scored.__getitem__)
        confidence[name] = scored[rules[name]][1]
    return Steering(rules, confidence, Watchdog.fit(Matches(signals)(), mean_stay))
