import math

import torch

from tfga_nb.signals.bands import BANDS_HZ


def band_powers(eeg, rate, first=1, center=False):
    taper = torch.hann_window(rate)
    spectra = torch.stft(eeg, rate, rate // 2, window=taper, center=center, return_complex=True)
    density = 2 * spectra.abs().square() / (rate * taper.square().sum())
    return torch.stack([density[:, low + first : high + first].sum(dim=1) for low, high in BANDS_HZ.values()], dim=1)


WIDTHS = torch.tensor([high - low for low, high in BANDS_HZ.values()])


def entropy(variance):
    return 0.5 * torch.log(2 * math.pi * math.e * variance)


def my_psd__sums_over_the_band(eeg, rate):
    return band_powers(eeg, rate).mean(dim=-1)


def my_psd__takes_the_lower_edge(eeg, rate):
    return band_powers(eeg, rate, first=0).mean(dim=-1) / WIDTHS


def my_psd__pads_the_ends(eeg, rate):
    return band_powers(eeg, rate, center=True).mean(dim=-1) / WIDTHS


def my_psd__assumes_the_rate(eeg, rate):
    return band_powers(eeg, 128).mean(dim=-1) / WIDTHS


def my_de__averages_before_the_logarithm(eeg, rate):
    return entropy(band_powers(eeg, rate).mean(dim=-1))


def my_de__averages_over_the_band(eeg, rate):
    return entropy(band_powers(eeg, rate) / WIDTHS[:, None]).mean(dim=-1)


def my_de__takes_the_logarithm_to_base_ten(eeg, rate):
    return entropy(band_powers(eeg, rate)).mean(dim=-1) / math.log(10)
