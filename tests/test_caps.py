"""Each recorded channel is placed once, where it was."""

import json

import mne
import numpy as np
import pandas as pd
import pytest

from tfga_nb.recordings.placement import named_montage, place_channels
from tfga_nb.signals.electrodes import Montage, load_montage
from tfga_nb.signals.recipe import Recipe

CAP = load_montage()
PLUGS = [f"{bank}{number}" for bank in "ABCDEFGH" for number in range(1, 33)]


def placed(names, *options):
    montage = place_channels([mne.create_info(list(names), 128, "eeg")], *options)
    return dict(zip(montage.names, montage.directions, strict=True))


@pytest.mark.parametrize("temporal", [["T3", "T4", "T5", "T6"], ["T7", "T8", "P7", "P8"]])
@pytest.mark.parametrize("ears", [["A1", "A2"], ["M1", "M2"]])
def test_ears_add_only_themselves(temporal, ears):
    assert set(placed(["Cz", *temporal, *ears, "Marker"])) == {"Cz", "T7", "T8", "P7", "P8", *ears}


def test_ten_twenty_names_are_not_taken_for_plugs():
    cap = placed(["C3", "C4", "A1", "A2"])
    assert cap["A1"][0] < -0.6 and cap["C4"][0] > 0.5


@pytest.mark.parametrize("size", [16, 32, 64, 128, 160, 256])
def test_plugs_go_to_the_cap_of_their_number(size):
    montage = place_channels([mne.create_info(PLUGS[:size], 128, "eeg")])
    own_places = load_montage(f"biosemi{size}").directions
    nearest = (montage.directions @ own_places.T).argmax(axis=1)
    selection = Recipe(montage).matrix_for(np.ones(size, bool), PLUGS[:size])
    assert selection.argmax(axis=1).tolist() == nearest.tolist() and len(nearest) == size


def test_part_of_a_large_cap():
    assert placed(PLUGS[:32], "biosemi128")["A1"][2] > 0.99
    assert placed(PLUGS[:128], None, ["B*", "C*", "D*"])["A1"][2] > 0.99


def test_a_model_of_the_left_half_finds_its_plugs_on_the_whole_cap():
    recipe = Recipe(Montage.of(CAP.names[:27], CAP.positions[:27]))
    eeg = np.random.default_rng(0).standard_normal((64, 256))
    np.testing.assert_allclose(recipe.apply(eeg, 128, PLUGS[:64]), recipe.apply(eeg, 128, CAP.names), atol=1e-5)


@pytest.mark.parametrize("form", ["RAS", "ALS", "ALS by its sidecar", "ced", "bvct"])
def test_files_of_positions(tmp_path, form):
    names = [f"E{number}" for number in range(64)] if form in ("ALS by its sidecar", "ced") else list(CAP.names)
    right, front, up = 95 * CAP.directions.T + [[0], [0], [40]]
    x, y = (right, front) if form in ("RAS", "bvct") else (front, -right)
    path = tmp_path / f"sub-01_electrodes.{form if form in ('ced', 'bvct') else 'tsv'}"
    if form == "ced":
        table = pd.DataFrame({"Number": range(64), "labels": names, "theta": 0, "X": x, "Y": y, "Z": up})
        path.write_text(
            table.to_csv(sep="\t", index=False, lineterminator="\n").replace("\n", "\t\n") + "65\tVEOG\t\t\t\t\t\n"
        )
    elif form == "bvct":
        rows = [*zip(names, x, y, up, strict=True), ("Nasion", 0, 99, 0), ("LPA", -80, 0, 0), ("RPA", 80, 0, 0)]
        text = "".join("<E><Name>{}</Name><X>{}</X><Y>{}</Y><Z>{}</Z></E>".format(*row) for row in rows)
        path.write_text(f"<File><CapTrakElectrodeList>{text}</CapTrakElectrodeList></File>")
    else:
        table = pd.DataFrame({"name": names, "x": x, "y": y, "z": up, "type": "cup"})
        path.write_text(table.to_csv(sep="\t", index=False) + "VEOG\tn/a\tn/a\tn/a\tcup\n", "utf-8-sig", newline="")
    if "sidecar" in form:
        (tmp_path / "sub-01_coordsystem.json").write_text(json.dumps({"EEGCoordinateSystem": "EEGLAB"}))
    montage = named_montage(str(path))
    assert list(montage.names) == names
    np.testing.assert_allclose(montage.positions, 0.095 * CAP.directions, atol=1e-6)
