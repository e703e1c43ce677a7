import torch


def my_stft__forgets_the_taper(signal, taper, hop):
    return torch.fft.rfft(signal.unfold(0, len(taper), hop)).T


def my_stft__puts_the_spectra_in_rows(signal, taper, hop):
    return torch.fft.rfft(signal.unfold(0, len(taper), hop) * taper)


def my_stft__always_hops_half_a_frame(signal, taper, hop):
    return torch.fft.rfft(signal.unfold(0, len(taper), len(taper) // 2) * taper).T


def my_stft__drops_the_last_frame(signal, taper, hop):
    return torch.fft.rfft(signal[:-1].unfold(0, len(taper), hop) * taper).T


def my_overlap_add__overwrites(frames, hop):
    return torch.cat([frames[:-1, :hop].flatten(), frames[-1]])


def my_overlap_add__lays_the_frames_end_to_end(frames, hop):
    return frames.flatten()


def my_masked__shares_out_lengths(wanted, other):
    return wanted.abs() / (wanted.abs() + other.abs() + 1e-10) * (wanted + other)


def my_masked__squares_the_complex_numbers(wanted, other):
    return wanted**2 / (wanted**2 + other**2 + 1e-10) * (wanted + other)


def my_masked__masks_the_clean_voice(wanted, other):
    return wanted.abs() ** 2 / (wanted.abs() ** 2 + other.abs() ** 2 + 1e-10) * wanted
