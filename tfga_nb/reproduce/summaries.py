"""The tables and plots that the comparisons of models share."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from tfga_nb.base.tables import read_results
from tfga_nb.evaluation.intervals import interval
from tfga_nb.evaluation.result import OWN


def quoted_table(number: int) -> pd.DataFrame:
    """Table 1 or 2 of the TFGA-Net paper, as printed there."""
    return read_results("quoted").query(f"table == {number}").drop(columns="table")


def spread(scores: pd.DataFrame, column: str) -> pd.DataFrame:
    """For each model, with its listeners' own EEG: the mean, half its 95 % interval, and the extreme seeds."""
    rows = {}
    for model, own in scores[scores["eeg"] == OWN].groupby("model", sort=False):
        bounds, seeds = interval(own, column), own.groupby("seed")[column].mean()
        margin = None if bounds["low"] is None else (bounds["high"] - bounds["low"]) / 2
        rows[model] = own[column].mean(), margin, seeds.min(), seeds.max()
    return pd.DataFrame(rows, ["mean", "margin", "lowest_seed", "highest_seed"], dtype=float).T


def plus_minus(row: pd.Series) -> str:
    return f"{row['mean']:.2f}" + ("" if pd.isna(row["margin"]) else f" ± {row['margin']:.2f}")


def score_table(scores: pd.DataFrame, columns: Sequence[str] = ("si_sdr", "stoi", "estoi", "pesq_wb")) -> pd.DataFrame:
    """A table for reading, with the seeds' range for its first column."""
    table = pd.DataFrame({name: spread(scores, name).apply(plus_minus, axis=1) for name in columns})
    table.insert(1, "seeds", spread(scores, columns[0]).apply(lambda row: "{2:.2f} to {3:.2f}".format(*row), axis=1))
    right = scores.pivot_table("right_talker", "model", "eeg").reindex(columns=[OWN, "other_moment"])
    table[["right talker", "EEG of another moment"]] = right.loc[table.index].map("{:.0%}".format)
    return table.rename_axis(columns=scores["data"].iloc[0])


LABELS = {"si_sdr": "SI-SDR (dB)", "si_sdr_improvement": "SI-SDR improvement (dB)"}


def measured_title(scores: pd.DataFrame) -> str:
    return f"MEASURED, {scores['steps'].max():,} steps\n{scores['data'].iloc[0]}"


def draw_measured(axis: Any, scores: pd.DataFrame, column: str) -> None:
    """Each model's mean with its interval, and a cross for the extreme seeds."""
    table = spread(scores, column)
    axis.errorbar(table.index, table["mean"], table["margin"], fmt="o", capsize=4, label="mean, 95 % interval")
    for seed in ("lowest_seed", "highest_seed"):
        axis.plot(table.index, table[seed], "C1x", label="seeds" if seed == "lowest_seed" else None)
    axis.set(ylabel=LABELS[column], title=measured_title(scores), xlim=(-0.5, len(table) - 0.5))
    axis.legend(fontsize=8)


def beside_quoted(scores: pd.DataFrame, quoted: pd.DataFrame) -> Figure:
    figure, datasets = Figure(figsize=(10, 3.4), layout="constrained"), quoted.groupby(quoted.columns[0])
    ours, *theirs = figure.subplots(1, 1 + len(datasets), sharey=True)
    draw_measured(ours, scores, "si_sdr")
    for axis, (dataset, rows) in zip(theirs, datasets, strict=True):
        axis.bar(rows["model"], rows["si_sdr"], color="0.8", hatch="//", edgecolor="0.5")
        axis.set_title(f"QUOTED from the paper\n{dataset}, real EEG")
    for axis in figure.axes:
        axis.tick_params("x", labelsize=9, labelrotation=20)
    return figure
