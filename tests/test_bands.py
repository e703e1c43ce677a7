import math

import numpy as np
import torch
from scipy import signal

from tfga_nb.signals.bands import BANDS_HZ, BandFeatures

NOISE = torch.randn(128 * 600, generator=torch.Generator().manual_seed(0))


def test_the_psd_equals_welchs():
    hertz, density = signal.welch(NOISE.numpy(), fs=128, nperseg=128, detrend=False)
    by_scipy = [density[(hertz > low) & (hertz <= high)].mean() for low, high in BANDS_HZ.values()]
    np.testing.assert_allclose(BandFeatures(128)(NOISE)[0], by_scipy, rtol=1e-4)


def test_the_entropy_of_white_noise_lies_just_below_a_gaussians():
    # A frame's variance is a noisy estimate, so the mean of its logarithm lies low, most of all in narrow bands.
    widths = np.array([high - low for low, high in BANDS_HZ.values()])
    shortfall = 0.5 * np.log(2 * np.pi * np.e * widths / 64) - BandFeatures(128)(NOISE)[1].numpy()
    assert (shortfall > 0).all() and (shortfall < 0.5 / widths + 0.01).all()


def test_a_6_hz_wave_is_theta():
    psd, _ = BandFeatures(128)(torch.sin(2 * math.pi * 6 * torch.arange(1_280) / 128))
    assert list(BANDS_HZ)[psd.argmax()] == "theta"


def test_twice_the_gain_adds_log_2_to_the_entropy():
    features = BandFeatures(128)
    torch.testing.assert_close(features(2 * NOISE)[1], features(NOISE)[1] + math.log(2), atol=0.01, rtol=0)
