"""The scores of an evaluation, their summary, and the verdict on whether the EEG steers."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tfga_nb.evaluation.intervals import interval
from tfga_nb.signals.scores import summarize

OWN, CONTROLS = "own", ("other_moment", "other_listener")


SEGMENT_COLUMNS = ["listener", "trial", "start_seconds"]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A row of `scores` for each segment and each EEG that steered it."""

    scores: pd.DataFrame
    data: str  # "simulated EEG" or "recorded EEG"
    segment_seconds: float

    def with_eeg(self, eeg: str) -> pd.DataFrame:
        return self.scores[self.scores["eeg"] == eeg].drop(columns="eeg")

    def verdict(self) -> str:
        """One sentence on whether the model follows the EEG in time."""
        both = self.with_eeg(OWN).merge(self.with_eeg(CONTROLS[0]), on=SEGMENT_COLUMNS, suffixes=("", "_wrong"))
        drop = interval(both.assign(drop=both["right_talker"] - both["right_talker_wrong"]), "drop")
        if drop["low"] is None:
            return "Not tested whether the model follows the EEG: that takes controls and two trials of two segments."
        right, by_chance = both["right_talker"].mean(), both["right_talker_wrong"].mean()
        rates = f"{right:.0%} right with it, {by_chance:.0%} with EEG from another moment"
        if (interval(both, "right_talker_wrong")["low"] or 0) > 0.5:
            rates += ", which is above chance, so it goes by the listener, the trial or the voice"
            rates += " too" * (drop["low"] > 0)
        if drop["low"] > 0:
            return f"The model follows the EEG in time: {rates}."
        return f"There is no evidence that the model follows the EEG in time: {rates}."

    def summary(self) -> dict[str, Any]:
        """Means overall, for each listener and for each control, as plain values for JSON."""

        def means(scores: pd.DataFrame) -> dict[str, Any]:
            when_right = scores.loc[scores["right_talker"] == 1, "si_sdr_improvement"]
            quality = {"si_sdr_improvement_when_right": float(when_right.mean()) if len(when_right) else None}
            return summarize(scores.drop(columns=SEGMENT_COLUMNS)) | quality

        own, quick = self.with_eeg(OWN), [*SEGMENT_COLUMNS, "right_talker", "si_sdr", "si_sdr_improvement"]
        return {
            "data": self.data,
            "segment_seconds": self.segment_seconds,
            **means(own),
            "intervals": {column: interval(own, column) for column in ("si_sdr_improvement", "right_talker")},
            "listeners": {name: means(rows) for name, rows in own.groupby("listener", sort=False)},
            "controls": {name: means(rows[quick]) for name in CONTROLS if len(rows := self.with_eeg(name))},
            "verdict": self.verdict(),
        }

    def __repr__(self) -> str:
        summary = self.summary()
        controls = {f"control: {name}": row for name, row in summary["controls"].items()}
        rows = {"all": summary, **summary["listeners"], **controls}
        columns = [*summary["missing"], "si_sdr_improvement_when_right", "segments"]
        table = pd.DataFrame([[row.get(name) for name in columns] for row in rows.values()], list(rows), columns, float)
        table.columns = [name.replace("si_sdr_improvement", "si_sdri") for name in columns]
        lines = [
            f"Scores on {self.data}, in segments of {self.segment_seconds:g} s:",
            table.round(2).astype({"segments": int}).to_string(na_rep="-"),
        ]
        for name, bounds in summary["intervals"].items():
            if bounds["low"] is not None:
                lines.append("95% interval of {} over {over}: {low:.2f} to {high:.2f}".format(name, **bounds))
        lines += [f"{name} is missing for {count} segments." for name, count in summary["missing"].items() if count]
        return "\n".join([*lines, summary["verdict"]])
