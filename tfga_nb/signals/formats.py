"""Choose the reader for an EEG file, with the settings that files from laboratories need."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from tfga_nb.base.files import PathLike, existing_file
from tfga_nb.signals.breaks import note_text, on_the_clock
from tfga_nb.signals.electrodes import load_montage, plain_name
from tfga_nb.signals.raw import Raw, reading
from tfga_nb.signals.streamed import read_headset_table, read_xdf

HEADER_ENDINGS = {".eeg": [".vhdr"], ".vmrk": [".vhdr"], ".dat": [".vhdr", ".dap"], ".fdt": [".set"]}


def read_file(source: PathLike, sample_format: str = "auto") -> Raw:
    """A `Raw` as the file stores it. Of a recording in several files, any one will do."""
    import mne

    path = Path(source) if Path(source).is_dir() and Path(source).suffix else existing_file(source)  # .mff is a folder
    path = next(filter(Path.is_file, map(path.with_suffix, HEADER_ENDINGS.get(path.suffix.lower(), []))), path)
    readers: dict[str, Callable[[Path], Raw]]
    readers = {".edf": read_edf, ".bdf": read_edf, ".vhdr": read_brainvision, ".xdf": read_xdf}
    readers |= {".cnt": partial(read_cnt, sample_format=sample_format)}
    readers |= {".raw": mne.io.read_raw_egi, ".csv": read_headset_table, ".txt": read_headset_table}
    with reading(path):
        return readers.get(path.suffix.lower(), mne.io.read_raw)(path)


def read_edf(path: Path) -> Raw:
    import mne

    raw = mne.io.read_raw(path, encoding="latin-1")  # which keeps every byte, for each note to be decoded on its own
    raw.annotations.rename({text: note_text(text.encode("latin-1")) for text in raw.annotations.description})
    return raw


def read_brainvision(path: Path) -> Raw:
    """The files beside the header that share its name come first: renaming them leaves the old names inside it."""
    import mne

    stated = re.search(r"(?im)^DataFile\s*=.*(\.\w+)", path.read_text("latin-1"))
    beside = {
        "data_fname": path.with_suffix(stated[1] if stated else ".eeg"),
        "marker_fname": path.with_suffix(".vmrk"),
    }
    return mne.io.read_raw(path, overrides={key: file.name for key, file in beside.items() if file.is_file()})


def read_cnt(path: Path, sample_format: str) -> Raw:
    """ANT's file or Neuroscan's, which does not state its sample width."""
    import mne

    with path.open("rb") as file:
        if file.read(4) in (b"RIFF", b"RF64"):
            return mne.io.read_raw_ant(path)
    # The old header's flag for a bad channel lies in the fifth letter of a name. Its count of samples is often wrong.
    settings = {"header": "new", "recompute_n_samples": path.stat().st_size < 2e9}
    wide = mne.io.read_raw_cnt(path, data_format="int32", **settings)
    # Two 16-bit samples that are read as one move by 65,536 counts or more at a step, and true 32-bit samples do not.
    starts, counts = np.arange(4) * wide.n_times // 8, np.array([[channel["cal"]] for channel in wide.info["chs"]])
    steps = np.abs([np.diff(wide.get_data(start=at, stop=at + min(500, wide.n_times // 2))) for at in starts])
    moving = (steps / np.where(counts, np.abs(counts), 1)).mean(axis=-1)
    step = np.median(moving[moving > 0]) if moving.any() else 0
    if step < 2**13 if sample_format == "int16" else sample_format == "int32" and step > 2**19:
        raise ValueError(f"its samples are not {sample_format}; leave out --sample-format")
    width = ("int16" if step > 2**16 else "int32") if sample_format == "auto" else sample_format
    raw = wide if width == "int32" else mne.io.read_raw_cnt(path, data_format=width, **settings)
    # Its positions are a layout on the screen, in which eye channels have a place too. Names are better, if known.
    known = set(map(plain_name, raw.ch_names)) & set(map(plain_name, load_montage("spherical_1005").names))
    return raw.set_montage(None) if 2 * len(known) > len(raw.ch_names) else raw


def open_cnt(path: PathLike, sample_format: str = "auto") -> Raw:
    """A `.cnt` file, whose `sample_format` may be stated as `int16` or `int32`."""
    return on_the_clock(read_file(path, sample_format))
