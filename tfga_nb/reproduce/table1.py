"""The paper's table I: TFGA-Net, NeuroHeed and BASEN. UBESD and M3ANet are only quoted."""

import pandas as pd
from matplotlib.figure import Figure

from tfga_nb.reproduce.comparison import ModelComparison
from tfga_nb.reproduce.summaries import beside_quoted, quoted_table, score_table


def measure(comparison: ModelComparison, seeds: int) -> pd.DataFrame:
    return comparison.compare(["Mixture", "BASEN", "NeuroHeed", "TFGA-Net"], seeds)


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    return score_table(scores)


def draw(scores: pd.DataFrame) -> Figure:
    return beside_quoted(scores, quoted_table(1))
