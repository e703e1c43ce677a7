"""The paper's table II: raw EEG, the time view, the band view and both views as the EEG encoder."""

import pandas as pd
from matplotlib.figure import Figure

from tfga_nb.reproduce.comparison import ModelComparison
from tfga_nb.reproduce.summaries import QUOTED_COLUMNS, beside_quoted, score_table


def measure(comparison: ModelComparison, seeds: int) -> pd.DataFrame:
    return comparison.compare(["Mixture", "Envelope", "T-GCN", "F-GCN", "TF-GCN"], seeds)


QUOTED_TABLE_2 = pd.DataFrame(
    [
        ("Cocktail Party", "Mixture", 0.45, 0.71, 0.55, 1.61),
        ("Cocktail Party", "Envelope", 10.24, 0.78, 0.69, 1.66),
        ("Cocktail Party", "T-GCN", 14.78, 0.86, 0.73, 1.91),
        ("Cocktail Party", "F-GCN", 14.72, 0.86, 0.72, 1.90),
        ("Cocktail Party", "TF-GCN", 15.91, 0.92, 0.82, 2.36),
    ],
    columns=QUOTED_COLUMNS,
)


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    return score_table(scores)


def draw(scores: pd.DataFrame) -> Figure:
    return beside_quoted(scores, QUOTED_TABLE_2)
