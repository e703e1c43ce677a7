from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from tfga_nb.base.fit import FitSchedule, Objective, fit
from tfga_nb.base.hardware import best_device, fastest_precision, gains_from_bf16, infer
from tfga_nb.base.optimizer import Muon, orthogonalize


def noisy_line(number, progress):
    x = torch.randn(16, 4, generator=torch.Generator().manual_seed(number))
    return x, x.sum(dim=1, keepdim=True)


def squared_error(model, batch, progress):
    return (model(batch[0]) - batch[1]).square().mean()


def new_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Dropout(0.1), nn.Linear(4, 1))


LINE = Objective(noisy_line, squared_error, lambda model: -squared_error(model, noisy_line(999, 1), 1).item())
SCHEDULE = FitSchedule(steps=75, steps_per_round=20, learning_rate=0.1)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    model, folder = new_model(), tmp_path_factory.mktemp("run")
    return model, fit(model, LINE, SCHEDULE, folder), folder


def test_a_run_that_crashed_resumes_to_the_weights_of_an_unbroken_one(unbroken, tmp_path):
    used = []

    def crashing(model, batch, progress):
        if progress > 0.6:
            raise OSError("power cut")
        return squared_error(model, batch, progress)

    def counted(number, progress):
        used.append(number)
        return noisy_line(number, progress)

    with pytest.raises(OSError, match="power cut"):
        fit(new_model(), replace(LINE, loss=crashing), SCHEDULE, tmp_path)
    history = fit(resumed := new_model(), replace(LINE, batch=counted), SCHEDULE, tmp_path)
    assert list(history["step"]) == [20, 40, 60, 75] and min(used) == 40
    torch.testing.assert_close(resumed.state_dict(), unbroken[0].state_dict(), rtol=0, atol=0)


def test_the_model_is_left_with_its_best_weights(unbroken):
    model, history, _ = unbroken
    assert LINE.validate(model) == history["validation"].max()


def test_a_run_with_other_settings_is_not_resumed(unbroken):
    with pytest.raises(ValueError, match=r"other settings \(seed\)"):
        fit(new_model(), LINE, replace(SCHEDULE, seed=1), unbroken[2])


def test_orthogonalizing_brings_uneven_singular_values_near_one():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalize(torch.randn(64, 32) * torch.logspace(0, -1.5, 32)))
    assert values.min() > 0.6 and values.max() < 1.3


def test_muon_learns_a_linear_layer():
    torch.manual_seed(0)
    layer, wanted = nn.Linear(32, 32), nn.Linear(32, 32).requires_grad_(False)
    optimizer, x = Muon(layer.named_parameters(), lr=2e-2, weight_decay=0), torch.randn(256, 32)
    for _ in range(150):
        optimizer.zero_grad()
        (loss := (layer(x) - wanted(x)).square().mean()).backward()
        optimizer.step()
    assert loss < 5e-3  # from about 0.7


def test_bf16_is_used_only_where_it_gains():
    with fastest_precision(device := best_device()):
        product = torch.eye(2, device=device) @ torch.eye(2, device=device)
    assert product.dtype == (torch.bfloat16 if gains_from_bf16(device) else torch.float32)


def test_infer_evaluates_and_leaves_the_mode_as_it_was():
    dropout = nn.Dropout()
    assert infer(dropout, np.ones(100, np.float32)).all() and dropout.training
