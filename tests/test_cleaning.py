import numpy as np
from scipy import ndimage, signal

from tfga_nb.signals.cleaning import fit_cleaning_to_file
from tfga_nb.signals.eeg import open_eeg
from tfga_nb.signals.recipe import Recipe


def in_band(eeg, low_hz, high_hz):
    return signal.sosfiltfilt(signal.butter(4, [low_hz, high_hz], "bandpass", fs=160, output="sos"), eeg)


def test_cleaning_removes_real_blinks_and_keeps_alpha(real_data):
    recipe, blink_count, alpha_kept = Recipe(clean=True), 0, []
    front, back = (
        [recipe.montage.names.index(name) for name in names] for names in (["Fp1", "Fp2"], ["O1", "Oz", "O2"])
    )
    for file in sorted((real_data / "eeg_background").glob("*.edf")):
        raw = open_eeg(file)
        volts = raw.get_data()[:, :-160]
        before = recipe.channel_matrix(volts, raw.ch_names) @ volts
        both = np.stack([before, fit_cleaning_to_file(recipe, raw).matrix @ before])
        slow, alpha = in_band(both[:, front], 1, 10), in_band(both[:, back], 8, 12) ** 2

        blinks = signal.find_peaks(slow[0, 0], height=80e-6, distance=80)[0]
        left = np.abs(slow[1][:, blinks]).sum(axis=1) / (slow[0][:, blinks].sum(axis=1) + 1e-30)
        # Under an average reference a blink has 8 to 12 Hz power of its own at the back of the head.
        calm = ~ndimage.maximum_filter1d(np.abs(slow[0, 0]) > 60e-6, 64)
        between_blinks = alpha[1][:, calm].sum() / alpha[0][:, calm].sum()
        alpha_kept.append(alpha[1].sum() / alpha[0].sum())
        blink_count += len(blinks)
        print(
            f"{file.name}: {len(blinks)} blinks, left {left.round(2)}; alpha {alpha_kept[-1]:.2f}, {between_blinks:.2f}"
        )
        assert between_blinks >= 0.8
        assert len(blinks) < 5 or left.max() <= 0.3
    assert blink_count > 100 and np.mean(alpha_kept) >= 0.8
