"""The paper's table I: TFGA-Net, NeuroHeed and BASEN. UBESD and M3ANet are only quoted."""

import pandas as pd
from matplotlib.figure import Figure

from tfga_nb.reproduce.comparison import ModelComparison
from tfga_nb.reproduce.summaries import QUOTED_COLUMNS, beside_quoted, score_table


def measure(comparison: ModelComparison, seeds: int) -> pd.DataFrame:
    return comparison.compare(["Mixture", "BASEN", "NeuroHeed", "TFGA-Net"], seeds)


QUOTED_TABLE_1 = pd.DataFrame(
    [
        ("Cocktail Party", "Mixture", 0.45, 0.71, 0.55, 1.61),
        ("Cocktail Party", "UBESD", 8.54, 0.83, None, 1.97),
        ("Cocktail Party", "BASEN", 11.56, 0.86, 0.72, 2.21),
        ("Cocktail Party", "M3ANet", 13.95, 0.89, 0.78, 2.58),
        ("Cocktail Party", "TFGA-Net", 15.91, 0.92, 0.82, 2.36),
        ("KUL", "Mixture", 0.25, 0.69, 0.52, 1.17),
        ("KUL", "UBESD", 6.1, 0.73, 0.75, 1.09),
        ("KUL", "BASEN", 11.5, 0.82, 0.76, 1.76),
        ("KUL", "NeuroHeed", 14.6, 0.83, 0.76, 2.12),
        ("KUL", "TFGA-Net", 16.9, 0.87, 0.78, 2.17),
    ],
    columns=QUOTED_COLUMNS,
)


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    return score_table(scores)


def draw(scores: pd.DataFrame) -> Figure:
    return beside_quoted(scores, QUOTED_TABLE_1)
