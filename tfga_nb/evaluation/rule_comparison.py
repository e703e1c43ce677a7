"""Decision rules tuned with equal care, and compared at equal latency too, since slowness alone buys Sw-F1."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from tfga_nb.attention.margins import Evidence
from tfga_nb.attention.rules import Rule
from tfga_nb.attention.sgad import SGAD, SGADLoss, fit_sgad
from tfga_nb.attention.switch_metrics import COUNTS, count_outcomes, switch_scores
from tfga_nb.base.seeds import seeded
from tfga_nb.evaluation.intervals import independent_units
from tfga_nb.training.steering import Dial

ABLATIONS = {
    "SGAD, no state detector": (False, SGADLoss()),
    "SGAD, no state loss": (True, SGADLoss(state_weight=0)),
    "SGAD, no smoothness loss": (True, SGADLoss(smoothness_weight=0)),
}


def sgad_dial(
    train: Evidence, valid: Evidence, seed: int, steps: int, detect_state: bool = True, loss: SGADLoss | None = None
) -> Dial:
    """A trained SGAD, with its gate shifted by each of several amounts."""
    with seeded(seed):
        rule = SGAD(train.embeddings.shape[-1], detect_state)
    fit_sgad(rule, train, valid, loss, steps, seed)
    dial = {shift: copy.deepcopy(rule) for shift in (-2, -1.5, -1, -0.6, -0.3, 0, 0.3, 0.6, 1, 1.5)}
    for shift, shifted in dial.items():
        shifted.gate_bias.data += shift
    return dial


@torch.no_grad()
def outcomes(rule: Rule, evidence: Evidence) -> NDArray[np.float64]:
    return count_outcomes(rule(evidence.margins, evidence.embeddings).smoothed, evidence)


def merit(counts: NDArray[Any]) -> float:
    scores = switch_scores(counts)
    return float(scores["accuracy"] + np.nan_to_num(scores["sw_f1"])) / 2


def compare_rules(dials: Mapping[str, Dial], valid: Evidence, test: Evidence, names: pd.DataFrame) -> pd.DataFrame:
    """A row of counts for each rule, setting and test trial. `names` has a listener and trial for each."""
    tables = []
    for name, dial in dials.items():
        best = max(dial, key=lambda setting: merit(outcomes(dial[setting], valid)))
        for setting, rule in dial.items():
            counts = pd.DataFrame(outcomes(rule, test), columns=list(COUNTS))
            tables.append(names.assign(model=name, setting=setting, tuned=setting == best).join(counts))
    return pd.concat(tables, ignore_index=True)


def bootstrap(rows: pd.DataFrame, draws: int = 1_000) -> Callable[[pd.DataFrame], dict[str, Any]]:
    """A function that scores some of `rows` on all their units (entry 0) and on each draw; the draws are paired."""
    units = independent_units(rows)
    count = rows.groupby(units).ngroups
    weights = np.vstack([np.ones(count), np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), draws)])
    return lambda part: switch_scores((weights @ part.groupby(units)[list(COUNTS)].sum().to_numpy())[:, None])


def with_interval(name: str, values: NDArray[Any]) -> dict[str, float]:
    known = values[1:][np.isfinite(values[1:])]
    low, high = np.quantile(known, [0.025, 0.975]) if len(known) else (np.nan, np.nan)
    return {name: values[0], f"{name}_low": low, f"{name}_high": high}


def at_latency(curve: Sequence[dict[str, Any]], latencies: NDArray[Any]) -> NDArray[Any]:
    """The Sw-F1 of a dial, in rising order, at a given latency in each draw; NaN beyond the dial's ends."""
    delays, f1 = (np.array([point[name] for point in curve]).T for name in ("sdl_seconds", "sw_f1"))
    # A very long memory misses so much that its latency falls again. Reading off that branch would flatter the rival.
    rising = delays >= np.fmax.accumulate(delays, axis=1)
    points = zip(latencies, delays, f1, rising, strict=True)
    return np.array([np.interp(at, x[ok], y[ok], np.nan, np.nan) if ok.any() else np.nan for at, x, y, ok in points])


def summarize_rules(rows: pd.DataFrame) -> pd.DataFrame:
    """Each tuned rule's scores with 95 % intervals, and its differences from the Markov model and EBD."""
    score, tuned = bootstrap(rows), rows[rows["tuned"]]
    ebd = [score(part) for _, part in rows[rows["model"] == "EBD"].groupby("setting")]
    markov, table = score(tuned[tuned["model"] == "HMM"]), []
    for name, part in tuned.groupby("model", sort=False):
        scores = score(part)
        for short, measure in [("f1", "sw_f1"), ("accuracy", "accuracy"), ("sdl", "sdl_seconds")]:
            scores[f"{short}_over_hmm"] = scores[measure] - markov[measure]
        scores["f1_over_ebd_at_equal_sdl"] = scores["sw_f1"] - at_latency(ebd, scores["sdl_seconds"])
        columns = {key: value for item in scores.items() for key, value in with_interval(*item).items()}
        table.append({"model": name, "trials": len(part), **columns})
    return pd.DataFrame(table)


def rule_curves(rows: pd.DataFrame) -> pd.DataFrame:
    """The scores of every rule at every setting."""
    sums = rows.groupby(["model", "setting"], sort=False)[list(COUNTS)].sum()
    return pd.DataFrame(switch_scores(sums.to_numpy()[:, None]), sums.index).reset_index()
