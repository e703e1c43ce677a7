import json

import numpy as np
import onnxruntime


def prepare(eeg, names, about):
    """Raw (channels, samples) to the model's channels, reference, band and scale."""
    recipe, rate = about["preprocessing"], about["eeg_rate_hz"]
    rows = dict(zip(names, eeg))
    reference = np.mean([rows[name] for name in recipe["reference"] or about["channel_names"]], axis=0)
    eeg = np.stack([rows[name] - reference for name in about["channel_names"]])
    warped = np.tan(np.pi * np.fft.rfftfreq(2 * eeg.shape[1]))

    def band(*edges_hz):  # a fourth-order Butterworth filter, run both ways
        low, high = np.tan(np.pi * np.array(edges_hz) / rate)
        passed = (warped * (high - low)) ** 8
        return passed / (passed + (warped**2 - low * high) ** 8)

    gain, notch = band(recipe["low_hz"], recipe["high_hz"]), recipe["notch_hz"]
    if notch:
        gain *= 1 - band(notch - 0.5, notch + 0.5)
    eeg = np.fft.irfft(gain * np.fft.rfft(np.hstack([eeg, eeg[:, ::-1]])))[:, : eeg.shape[1]]
    return np.clip(eeg * 0.6745 / np.median(np.abs(eeg)), -20, 20)


def attended_talker(path, mixture, eeg, names):
    session = onnxruntime.InferenceSession(path)
    about = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    audio, eeg = 0.05 * mixture / mixture.std(), prepare(eeg, names, about)
    length, ratio = min(8 * about["audio_rate_hz"], len(audio)), about["eeg_rate_hz"] / about["audio_rate_hz"]
    taper, total, weight = np.hanning(length + 2)[1:-1], np.zeros(len(audio)), np.zeros(len(audio))
    for start in [*range(0, len(audio) - length, length // 2), len(audio) - length]:
        window = slice(start, start + length)
        inputs = {"mixture": audio[window], "eeg": eeg[:, round(start * ratio) : round(window.stop * ratio)]}
        total[window] += taper * session.run(None, {key: x[None].astype(np.float32) for key, x in inputs.items()})[0][0]
        weight[window] += taper
    estimate = total / weight
    return estimate * (mixture @ estimate) / (estimate @ estimate)
