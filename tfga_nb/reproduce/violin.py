"""The paper's figure 3a: the whole distribution, and not only its mean."""

import pandas as pd
from matplotlib.figure import Figure

from tfga_nb.evaluation.result import OWN
from tfga_nb.reproduce.comparison import ModelComparison
from tfga_nb.reproduce.summaries import draw_measured, score_table


def measure(comparison: ModelComparison, seeds: int) -> pd.DataFrame:
    return comparison.compare(["TCN", "DPRNN", "MossFormer2"], seeds, perceptual=False)


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    by_model = scores[scores["eeg"] == OWN].groupby("model")
    table = score_table(scores, ["si_sdr_improvement"])
    return table.assign(
        deviation=by_model["si_sdr_improvement"].std().round(2), parameters=by_model["parameters"].max()
    )


def draw(scores: pd.DataFrame) -> Figure:
    import seaborn

    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axis, own = figure.subplots(), scores[scores["eeg"] == OWN]
    seaborn.violinplot(own, x="model", y="si_sdr_improvement", color="0.88", inner="quart", cut=0, ax=axis)
    draw_measured(axis, scores, "si_sdr_improvement")
    axis.set_xlabel("separator")
    return figure
