"""95 % intervals over the independent units of a table of scores."""

from typing import Any

import pandas as pd
from scipy import stats


def independent_units(scores: pd.DataFrame) -> list[str]:
    """The columns that name the units over which an interval is taken. Segments are too alike to count."""
    return ["listener"] if scores["listener"].nunique() >= 5 else ["listener", "trial"]


def mean_interval(values: pd.Series) -> tuple[float, float]:
    """Student's 95 % interval of the mean of two or more independent values."""
    margin = stats.t.ppf(0.975, len(values) - 1) * values.sem()
    return float(values.mean() - margin), float(values.mean() + margin)


def interval(scores: pd.DataFrame, column: str) -> dict[str, Any]:
    """The mean of `column` over listeners or trials, and Student's 95 % interval of it."""
    units = independent_units(scores)
    means = scores.groupby(units)[column].mean().dropna()
    if len(means) < 2:
        return {"over": f"{units[-1]}s", "low": None, "high": None}
    low, high = mean_interval(means)
    return {"over": f"{units[-1]}s", "low": low, "high": high}
