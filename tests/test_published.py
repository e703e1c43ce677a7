"""Checkpoints that MossFormer2's makers' own class wrote, with random weights."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
import reference
import torch

from tfga_nb import Separator, si_sdr
from tfga_nb.extraction.published import HUB_NAME
from tfga_nb.extraction.streams import separate

pytestmark = pytest.mark.skipif(not reference.FOLDER.exists(), reason="needs `make reference`")


@pytest.fixture(scope="module")
def theirs():
    torch.manual_seed(0)
    sizes = {"encoder_embedding_dim": 64, "mossformer_sequence_dim": 64, "num_mossformer_layer": 2}
    settings = SimpleNamespace(**sizes, encoder_kernel_size=16, num_spks=2)
    model = reference.makers("mossformer2").MossFormer2_SS_16K(settings).model.eval()
    with torch.no_grad():
        for weight in (one for one in model.parameters() if one.requires_grad):  # no gain stays 1, no offset 0
            weight.add_(0.05 * torch.randn_like(weight))
    return model


def write(folder, weights):
    (folder / "last_best_checkpoint").write_text("last_best_checkpoint.pt\n")
    torch.save(weights, folder / "last_best_checkpoint.pt")
    return folder


@pytest.mark.parametrize("form", ["folder", "from several GPUs", "file", "by name", "saved again"])
@torch.no_grad()
def test_it_gives_what_its_makers_class_gives(theirs, tmp_path, monkeypatch, form):
    prefix = "module." * (form == "from several GPUs")
    weights = {prefix + name: weight for name, weight in theirs.state_dict().items()}
    source = write(tmp_path, weights if form == "file" else {"model": weights, "epoch": 3})
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: {HUB_NAME: tmp_path}[name])
    if form == "saved again":
        Separator.from_pretrained(source).save_pretrained(source := tmp_path / "ours")
    source = {"file": tmp_path / "last_best_checkpoint.pt", "by name": HUB_NAME}.get(form, source)
    mixture = 0.05 * torch.randn(2, 4_003)
    expected = torch.stack(theirs(mixture), dim=1)
    torch.testing.assert_close(Separator.from_pretrained(source)(mixture), expected, rtol=0, atol=1e-4 * expected.max())


def test_its_streams_are_brought_to_the_mixtures_level(theirs, tmp_path, monkeypatch):
    model, talkers = Separator.from_pretrained(write(tmp_path, theirs.state_dict())), 0.1 * torch.randn(2, 16_000)
    monkeypatch.setattr(model, "forward", lambda mixture: (talkers * torch.tensor([[-30], [0.2]]))[None])
    streams = separate(model, talkers.sum(dim=0).numpy())
    assert si_sdr(streams, talkers).min() > 50 and np.allclose(streams, talkers, atol=0.01)


def test_a_checkpoint_runs_no_code_and_a_partial_one_is_refused(theirs, tmp_path):
    class Marks:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for weights in ({"model": Marks()}, dict(list(theirs.state_dict().items())[:-3])):
        with pytest.raises(ValueError, match="more than weights"):
            Separator.from_pretrained(write(tmp_path, weights))
    assert not (tmp_path / "ran").exists()
