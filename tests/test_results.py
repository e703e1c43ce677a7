"""What the manual concludes from the tables in `data/results`."""

from pathlib import Path

from tfga_nb.attention.steering import DEFAULT_RULE
from tfga_nb.base.tables import read_results
from tfga_nb.reproduce import audit, decoder, follow, layers
from tfga_nb.reproduce.summaries import spread


def test_the_mixture_gains_nothing():
    assert abs(spread(read_results("table1"), "si_sdr_improvement").loc["Mixture", "mean"]) < 1e-3


def test_the_time_view_finds_the_talker_and_the_band_view_does_not():
    right = spread(read_results("table2"), "right_talker")["mean"]
    assert right["F-GCN"] < 0.6 and right["T-GCN"] > 0.9


def test_the_separators_had_equally_many_steps():
    assert read_results("violin").groupby("model")["steps"].max().nunique() == 1


def test_deeper_models_have_more_weights():
    assert layers.summary(read_results("layers"))["parameters"].is_monotonic_increasing


def test_the_control_exposes_a_model_that_is_right_without_a_response_and_passes_the_demo():
    scores = read_results("audit")
    cheat = scores.query("tracking == 0 and protocol == 'paper-cocktail' and model == 'end to end' and eeg == 'own'")
    follows = audit.summary(scores)["follows"]
    assert cheat["right_talker"].mean() > 0.8 and (follows.loc[0] == "no evidence").all()
    assert follows.loc[0.6, "new listeners", "demo"] == "yes"


def test_the_default_rule_beats_single_windows():
    gains = follow.summary(read_results("follow")).loc[18, 0.3, 0.3]
    assert gains[DEFAULT_RULE] > gains["wd"]


def test_the_manual_counts_sgads_leads_and_losses_as_measured():
    rows = read_results("sgad_summary").query("model == 'SGAD' and decoder != 'none'")
    page = " ".join((Path(__file__).parent.parent / "docs" / "attention.md").read_text(encoding="utf-8").split())
    for column, rival in [("f1_over_ebd_at_equal_sdl", "EBD"), ("f1_over_hmm", "the Markov model")]:
        above, below = (rows[f"{column}_low"] > 0).sum(), (rows[f"{column}_high"] < 0).sum()
        assert f"gainst {rival}, {above} of the {len(rows)} intervals lie above zero and {below} below" in page


def test_longer_windows_of_real_eeg_are_right_more_often():
    assert read_results("sgad_real_windows").groupby("window_seconds")["accuracy"].mean().is_monotonic_increasing


def test_the_manual_has_the_decoders_measurements_and_they_meet_its_claims():
    right = decoder.summary(read_results("decoder"))
    page = (Path(__file__).parent.parent / "docs" / "decoding.md").read_text(encoding="utf-8").lower()
    assert all(f"| {' | '.join(map(str, row))} |" in page for row in right.itertuples())
    assert right.loc["default", 5] > right.loc["a quarter of the calibration", 5] > right.loc["ridge regression", 5]
    assert abs(right.loc["speech backwards", 5] - 50) < 3
