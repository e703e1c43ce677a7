"""The audit: whether recognising the listener is enough for a high score, and which control exposes that."""

from dataclasses import replace
from itertools import product

import pandas as pd
from matplotlib.figure import Figure
from tqdm.auto import tqdm

from tfga_nb.base.files import PathLike
from tfga_nb.evaluation.evaluate import evaluate
from tfga_nb.evaluation.intervals import interval
from tfga_nb.evaluation.result import CONTROLS, OWN, Evaluation
from tfga_nb.recordings.loading import load_trials
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.recordings.speech import load_speech, longest_talkers
from tfga_nb.recordings.splits import make_splits
from tfga_nb.reproduce.comparison import SMALL_FAMILIES, ModelComparison, simulated_label, small_plan
from tfga_nb.signals.recipe import Recipe

AUDIT_STEPS, AUDIT_PROTOCOLS = 600, {"paper-cocktail": "same listeners", "loso": "new listeners"}


def audit(
    out: PathLike, speech: PathLike | None = None, steps: int | None = None, seeds: int = 2, listeners: int = 30
) -> pd.DataFrame:
    """The scores of each test segment under every condition of the audit."""
    voices, tables = longest_talkers(load_speech(speech), 2), []
    for tracking in (0, 0.6):
        made = simulate_trials(voices, tracking, listeners, 6, seconds=12, fingerprints=True, same_voice=True)
        trials = load_trials(made, Recipe())
        for protocol, two_stage, seed in tqdm(
            list(product(AUDIT_PROTOCOLS, (False, True), range(seeds))), "Runs", delay=2
        ):
            settings = {"data": simulated_label(speech), "tracking": tracking, "protocol": protocol}
            plan = replace(small_plan(steps or AUDIT_STEPS), two_stage=two_stage)
            splits = make_splits(trials, protocol)  # each seed takes another fold, and so other test listeners
            comparison = ModelComparison(splits[seed % len(splits)], plan, SMALL_FAMILIES, out, settings)
            scores = comparison.run("TFGA-Net", seed, perceptual=False)
            tables.append(scores.assign(model="two-stage" if two_stage else "end to end"))
        shipped = evaluate(trials[::6], "demo", seconds=4, perceptual=False).scores
        tables.append(shipped.assign(model="demo", seed=0, **{**settings, "protocol": "loso"}))
    return pd.concat(tables, ignore_index=True)


AUDIT_COLUMNS = ["tracking", "protocol", "model"]


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """How often the talker is right with each EEG, the gain in dB, and what `evaluate` concludes."""
    table = scores.pivot_table("right_talker", AUDIT_COLUMNS, "eeg")[[OWN, *CONTROLS]].map("{:.0%}".format)
    own = scores[scores["eeg"] == OWN]
    seeds = own.groupby([*AUDIT_COLUMNS, "seed"])["right_talker"].mean().groupby(AUDIT_COLUMNS)
    table.insert(1, "seeds", seeds.agg(lambda shares: f"{shares.min():.0%} to {shares.max():.0%}"))
    table["gain"] = own.groupby(AUDIT_COLUMNS)["si_sdr_improvement"].mean().round(1)
    for key, rows in scores.groupby(AUDIT_COLUMNS):
        follows = Evaluation(rows, "", 4).verdict().startswith("The model follows")
        table.loc[key, "follows"] = "yes" if follows else "no evidence"
    return table.rename(index=AUDIT_PROTOCOLS).rename_axis(columns=scores["data"].iloc[0])


def draw(scores: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    axes = figure.subplots(1, 2, sharey=True)
    for axis, (tracking, level) in zip(axes, scores.groupby("tracking"), strict=True):
        cases = level.groupby(["protocol", "model"], sort=False)
        for place, (_, case) in enumerate(cases):
            for shade, (eeg, rows) in enumerate(case.groupby("eeg", sort=False)):
                height, bounds = place + 0.22 * (shade - 1), interval(rows, "right_talker")
                label = None if place else f"EEG: {str(eeg).replace('_', ' ')}"
                axis.plot(rows["right_talker"].mean(), height, f"C{shade}o", label=label)
                axis.plot([bounds["low"], bounds["high"]], [height, height], f"C{shade}")
        axis.axvline(0.5, color="0.7", zorder=0)
        axis.set_yticks(range(len(cases)), [f"{model}, {AUDIT_PROTOCOLS[protocol]}" for (protocol, model), _ in cases])
        axis.set(xlim=(0, 1.04), xlabel="share with the right talker; 95 % intervals", title=f"tracking {tracking:g}")
    axes[0].invert_yaxis()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(f"Each listener always attends one voice; {scores['data'].iloc[0]}")
    return figure
