import numpy as np
import pytest
import torch
from torchmetrics.functional.audio import scale_invariant_signal_distortion_ratio

from tfga_nb import si_sdr
from tfga_nb.signals.scores import pesq_score, score_recording, stoi_score


@pytest.mark.parametrize("seed", range(3))
def test_si_sdr_equals_torchmetrics(seed):
    talker, noise = torch.randn(2, 5, 999, generator=torch.Generator().manual_seed(seed))
    estimate = talker * torch.logspace(-2, 2, 5)[:, None] + noise
    expected = scale_invariant_signal_distortion_ratio(estimate, talker)
    torch.testing.assert_close(si_sdr(estimate, talker), expected, atol=0.01, rtol=0)


def test_a_silent_stretch_of_a_long_recording_is_counted_and_not_averaged(speech):
    talker = np.resize(speech["cori"], 16_000 * 30)
    talker[160_000:320_000] = 0
    scores = score_recording(talker, talker, 16_000)
    assert scores["segments"] == 3 and scores["missing"]["stoi"] == 1 <= scores["missing"]["pesq_wb"]
    assert scores["stoi"] == pytest.approx(1)
    with pytest.raises(ValueError, match="at most 20 s"):
        pesq_score(talker, talker, 16_000)


@pytest.mark.parametrize("samples", [100, 32_000])
def test_too_little_speech_is_missing_and_not_a_placeholder(speech, samples):
    blip = np.pad(speech["cori"][8_000:9_000], (0, 31_000))[:samples]
    assert np.isnan(stoi_score(blip, blip, 16_000)) and np.isnan(stoi_score(blip, blip, 16_000, extended=True))
