"""The paper's figure 3b: one to seven MossFormer2 blocks."""

import pandas as pd
from matplotlib.figure import Figure

from tfga_nb.reproduce.comparison import ModelComparison
from tfga_nb.reproduce.summaries import draw_measured, score_table


def measure(comparison: ModelComparison, seeds: int) -> pd.DataFrame:
    return comparison.compare([f"depth {depth}" for depth in range(1, 8)], seeds, perceptual=False)


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    return score_table(scores, ["si_sdr_improvement"]).assign(parameters=scores.groupby("model")["parameters"].max())


def draw(scores: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axis = figure.subplots()
    draw_measured(axis, scores, "si_sdr_improvement")
    axis.set_xlabel("MossFormer2 blocks")
    return figure
