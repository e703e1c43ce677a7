"""The paper's table II: raw EEG, the time view, the band view and both views as the EEG encoder."""

import pandas as pd
from matplotlib.figure import Figure

from tfga_nb.reproduce.comparison import ModelComparison
from tfga_nb.reproduce.summaries import beside_quoted, quoted_table, score_table


def measure(comparison: ModelComparison, seeds: int) -> pd.DataFrame:
    return comparison.compare(["Mixture", "Envelope", "T-GCN", "F-GCN", "TF-GCN"], seeds)


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    return score_table(scores)


def draw(scores: pd.DataFrame) -> Figure:
    return beside_quoted(scores, quoted_table(2))
