"""Simulated trials in CND's layout, as MATLAB's two file formats hold it."""

import h5py
import numpy as np
from scipy.io import savemat


def cell(rows):
    cells = np.empty((len(rows), len(rows[0])), object)
    for row, column in np.ndindex(cells.shape):
        cells[row, column] = rows[row][column]
    return cells


def save_hdf5(path, variables):
    """Version 7.3: arrays are transposed, and a cell or an array of structs holds references."""

    def put(group, name, value):
        if isinstance(value, dict) or getattr(getattr(value, "dtype", None), "names", None):
            node, kind = group.create_group(name), "struct"
            for field in value if isinstance(value, dict) else value.dtype.names:
                put(node, field, value[field])
        elif isinstance(value, str):
            node, kind = group.create_dataset(name, data=np.uint16([[ord(sign)] for sign in value])), "char"
        elif (value := np.atleast_2d(value).T).dtype == object:
            node, kind = group.create_dataset(name, value.shape, h5py.ref_dtype), "cell"
            for at in np.ndindex(value.shape):
                node[at] = put(stored, str(len(stored)), value[at]).ref
        else:
            node, kind = group.create_dataset(name, data=value), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        stored = file.create_group("#refs#")
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_cnd(folder, trials, names=("Envelope left", "Envelope right"), save=savemat, padding=0, labels=None):
    """With a `dataStim<n>.mat` for each listener, whose features are as many talkers as there are `names`."""
    folder.mkdir(parents=True, exist_ok=True)
    for listener in dict.fromkeys(trial.listener for trial in trials):
        own = [trial for trial in trials if trial.listener == listener]
        cap, rate_hz = own[0].montage, float(own[0].eeg_rate_hz)
        places = [
            (name, 1e3 * y, -1e3 * x, 1e3 * z)
            for name, (x, y, z) in zip(labels or cap.names, cap.positions, strict=True)
        ]
        eeg = {
            "data": cell([[np.pad(1e6 * trial.eeg.T, [(padding, padding), (0, 0)], "reflect") for trial in own]]),
            "fs": rate_hz,
            "chanlocs": np.array(places, [(field, object) for field in ("labels", "X", "Y", "Z")]),
            "paddingStartSample": float(padding),
        }
        features = [[trial.envelopes()[talker, :, None] for trial in own] for talker in range(len(names))]
        stim = {"data": cell(features), "names": cell([names]), "fs": rate_hz}
        save(folder / f"dataSub{listener[1:]}.mat", {"eeg": eeg})
        save(folder / f"dataStim{listener[1:]}.mat", {"stim": stim})
