"""Write the two BioSemi layouts from MNE's montages, so that building a model does not need MNE."""

import mne

from tfga_nb.base.files import ASSETS, write_text

for montage in ("biosemi64", "biosemi128"):
    positions = mne.channels.make_standard_montage(montage).get_positions()["ch_pos"]
    rows = [f"{name}\t{x:.5f}\t{y:.5f}\t{z:.5f}\n" for name, (x, y, z) in positions.items()]
    write_text(ASSETS / f"{montage}.tsv", "name\tx\ty\tz\n" + "".join(rows))
