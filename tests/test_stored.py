import numpy as np
import pytest
import torch
from torch import nn

from tfga_nb.base.onnx_files import Ports, write_onnx
from tfga_nb.base.stored import WEIGHTS_FILE, Format, read_stored, write_arrays, write_folder

TOY = Format("toy", 2)


@pytest.fixture
def folder(tmp_path):
    write_folder(tmp_path, TOY, {"width": 3}, {"weight": torch.ones(3)})
    return tmp_path


def test_a_folder_gives_back_its_settings_and_weights(folder):
    stored = read_stored(folder, TOY)
    assert stored.settings == {"width": 3}
    np.testing.assert_array_equal(stored.tensors["weight"], torch.ones(3))


@pytest.mark.parametrize(("known", "message"), [(Format("toy", 1), "upgrade"), (Format("decoder", 2), "holds a toy")])
def test_a_newer_version_or_another_format_is_refused(folder, known, message):
    with pytest.raises(ValueError, match=message):
        read_stored(folder, known)


def test_weights_that_do_not_open_are_called_damaged(folder):
    (folder / WEIGHTS_FILE).write_bytes(b"cut short")
    with pytest.raises(ValueError, match="is damaged"):
        read_stored(folder, TOY)


def test_one_file_holds_the_settings_and_the_arrays_that_are_present(tmp_path):
    write_arrays(tmp_path / "toy", {"weight": np.ones(3), "absent": None}, TOY.stamp({"width": 3}))
    stored = read_stored(tmp_path / "toy", TOY)
    assert stored.settings == {"width": 3} and list(stored.tensors) == ["weight"]


class Noisy(nn.Linear):
    def forward(self, input):
        return super().forward(input) + torch.rand_like(input)


def export_layer(path, kind):
    torch.manual_seed(0)
    examples = [[torch.randn(2, 4)], [torch.randn(5, 4)]]
    return write_onnx(path, kind(4, 4).eval(), examples, Ports({"x": "batch _"}, ["y"]), TOY.stamp({"rate_hz": 8}))


def test_an_export_agrees_with_torch_and_carries_its_settings(tmp_path):
    assert export_layer(tmp_path / "layer.onnx", nn.Linear) > 100
    assert read_stored(tmp_path / "layer.onnx", TOY).settings == {"rate_hz": 8}


def test_an_export_that_disagrees_with_torch_is_not_written(tmp_path):
    with pytest.raises(ValueError, match="not written"):
        export_layer(tmp_path / "layer.onnx", Noisy)
    assert not any(tmp_path.iterdir())
