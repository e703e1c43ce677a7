"""The figures of `decode`, each from its tables. `about` says whose data they show."""

from typing import Any

import mne
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import signal

from tfga_nb.signals.electrodes import Montage

TALKER_COLOURS = {"attended": "C0", "ignored": "C1"}


def accuracy_curves(accuracy: pd.DataFrame, group: pd.DataFrame, about: str) -> Figure:
    figure = Figure(figsize=(8.5, 3.9), layout="constrained")
    axis, seconds = figure.subplots(), group["window_seconds"]
    if accuracy["listener"].nunique() > 1:
        each = 100 * accuracy.pivot_table("accuracy", "window_seconds", "listener")
        axis.plot(each.index, each.to_numpy(), color="0.75", linewidth=0.8)[0].set_label("each listener")
    axis.fill_between(seconds, 100 * group["low"], 100 * group["high"], alpha=0.15, label="95 % interval")
    for column, style, label in [("accuracy", "C0o-", "decoder"), ("ridge", "k.--", "plain ridge")]:
        axis.plot(seconds, 100 * group[column], style, label=label)
    axis.plot(seconds, 100 * group["chance"], "C3:", label="luck passes this\none time in twenty")
    axis.set(xscale="log", xlabel="decision window (s)", ylabel="right (%)", title=f"Accuracy: {about}")
    axis.set_ylim(min(45, 100 * accuracy["accuracy"].min() - 2), 101)
    axis.set_xticks(seconds, seconds)
    axis.minorticks_off()
    figure.legend(loc="outside right center", frameon=False)
    return figure


def tracking_and_offsets(listeners: pd.DataFrame, offsets: pd.DataFrame, about: str) -> Figure:
    figure = Figure(figsize=(8.5, 3.3), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[1, 2.5])
    pairs = listeners[["r_attended", "r_ignored"]].to_numpy().T
    left.plot(pairs, color="0.75", linewidth=0.8)
    for place, colour in enumerate(TALKER_COLOURS.values()):
        left.plot(np.full(len(listeners), place), pairs[place], "o", color=colour)
    left.set_xticks([0, 1], list(TALKER_COLOURS))
    left.set(xlim=(-0.4, 1.4), ylabel="r with the reconstruction")
    each = offsets.pivot_table("above_luck", "offset_seconds", "listener")
    right.plot(each.index, each.to_numpy(), color="0.75", linewidth=0.6)
    right.plot(each.mean(axis=1), color="C0")
    right.axvline(0, color="k", linewidth=0.6)
    right.set(xlabel="seconds added to eeg_start", ylabel="tracking (deviations of luck)")
    figure.suptitle(f"Tracking: {about}")
    return figure


def mean_responses(responses: pd.DataFrame) -> pd.DataFrame:
    """The mean over listeners: a row for each talker and delay in ms, and a column for each channel."""
    timed = responses.assign(ms=1_000 * responses["delay_seconds"])
    return timed.pivot_table("weight", ["talker", "ms"], "channel")


def response_curves(responses: pd.DataFrame, about: str) -> Figure:
    figure, means = Figure(figsize=(8.5, 3.3), layout="constrained"), mean_responses(responses)
    for axis, (talker, colour) in zip(figure.subplots(1, 2, sharey=True), TALKER_COLOURS.items(), strict=True):
        own: Any = means.loc[talker]
        axis.plot(own.index, own.to_numpy(), color=colour, linewidth=0.5, alpha=0.5)
        axis.plot(own.std(axis=1), "k", label="spread over channels")
        axis.set(title=f"{talker} talker", xlabel="delay after the sound (ms)")
    figure.axes[0].set_ylabel("weight of each channel")
    figure.axes[1].legend(frameon=False)
    figure.suptitle(f"Response functions: {about}")
    return figure


def topographies(responses: pd.DataFrame, montage: Montage, about: str) -> Figure:
    """At the three delays where the response to the attended talker peaks highest."""
    means: Any = mean_responses(responses)[list(montage.names)]
    spread = means.loc["attended"].loc[0:].std(axis=1)
    peaks = spread.iloc[signal.find_peaks(np.pad(spread, 1))[0] - 1].nlargest(3).index.sort_values()
    info = mne.create_info(list(montage.names), 1.0, "eeg")
    positions = dict(zip(montage.names, 0.095 * montage.directions, strict=True))
    info.set_montage(mne.channels.make_dig_montage(positions, coord_frame="head"))
    figure, limit = Figure(figsize=(8.5, 5), layout="constrained"), means.abs().max(axis=None)
    axes = figure.subplots(2, len(peaks), squeeze=False)
    for row, talker in zip(axes, TALKER_COLOURS, strict=True):
        for axis, ms in zip(row, peaks, strict=True):
            style = {"vlim": (-limit, limit), "cmap": "RdBu_r", "contours": 0, "sphere": 0.095, "show": False}
            image, _ = mne.viz.plot_topomap(means.loc[talker, ms].to_numpy(), info, axes=axis, **style)
            axis.set_title(f"{talker}, {ms:.0f} ms", fontsize="medium")
    figure.colorbar(image, ax=axes, label="weight", shrink=0.6)
    figure.suptitle(f"Topographies: {about}")
    return figure
