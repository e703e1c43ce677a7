"""Each fast operation against its plain definition, and each definition against torch's own layer."""

import subprocess
import sys

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import functional as F
from torch.testing import assert_close

from tfga_nb.base.kernels import Dropout, depthwise, instance_norm, linear, plus_depthwise, prelu

CASES = {
    "depthwise": (depthwise, [(4, 5)], lambda x, taps: F.conv1d(x.mT, taps[:, None], padding=2, groups=4).mT),
    "dilated": (
        lambda x, taps: depthwise(x, taps, dilation=3),
        [(4, 5)],
        lambda x, taps: F.conv1d(x.mT, taps[:, None], padding="same", dilation=3, groups=4).mT,
    ),
    "plus depthwise": (
        plus_depthwise,
        [(4, 5)],
        lambda x, taps: x + F.conv1d(x.mT, taps[:, None], padding=2, groups=4).mT,
    ),
    "prelu": (prelu, [(4,)], lambda x, slope: torch.where(x > 0, x, slope * x)),
    "prelu with one slope": (prelu, [(1,)], lambda x, slope: torch.where(x > 0, x, slope * x)),
    "instance norm": (instance_norm, [(4,), (4,)], lambda x, *affine: F.instance_norm(x.mT, None, None, *affine).mT),
}


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("name", CASES)
def test_both_forms_equal_torchs_and_have_first_and_second_gradients(name, batch):
    torch.manual_seed(batch)
    operation, shapes, torchs = CASES[name]
    inputs = [torch.randn(shape).double().requires_grad_() for shape in [(batch, 7, 4), *shapes]]
    plain, _ = torch.func.vjp(operation, *inputs)
    assert_close(operation(*inputs), torchs(*inputs))
    assert_close(plain, torchs(*inputs))
    assert gradcheck(operation, inputs) and gradgradcheck(operation, inputs, fast_mode=True)


def test_instance_norm_of_a_single_frame_is_its_offset():
    gain, offset = torch.randn(2, 4)
    assert_close(instance_norm(torch.randn(2, 1, 4), gain, offset), offset.expand(2, 1, 4), atol=1e-3, rtol=0)


@pytest.mark.parametrize("shape", [(2, 500, 128), (2, 5, 128), (1_000, 128), (2, 2, 500, 128)])
def test_linear_equals_torchs_at_any_shape(shape):
    x, weight, bias = torch.randn(shape), torch.randn(256, 128) / 10, torch.randn(256)
    assert_close(linear(x, weight, bias), F.linear(x, weight, bias))


def test_dropout_keeps_the_mean_and_its_masks_are_unrelated():
    torch.manual_seed(0)
    first, second = (Dropout(0.1)(torch.ones(200_000)) for _ in range(2))
    assert abs(first.mean() - 1) < 0.005 and abs((first == 0).float().mean() - 0.1) < 0.005
    assert abs(torch.corrcoef(torch.stack([first, second]))[0, 1]) < 0.02
    assert Dropout(0.1).eval()(first) is first


def test_bf16_filters_return_with_any_number_of_threads():
    """These shapes hang oneDNN's kernel for rows on processors with bf16 units."""
    program = """
import torch
from tfga_nb.base.kernels import depthwise
for threads, frames, width in [(1, 31, 16), (2, 126, 32), (8, 392, 128), (6, 120, 96), (3, 62, 80)]:
    torch.set_num_threads(threads)
    x, taps = torch.randn(1, frames, width), torch.randn(width, 17)
    for form in (depthwise, depthwise.__wrapped__):
        torch.testing.assert_close(form(x.bfloat16(), taps.bfloat16()).float(), form(x, taps), atol=0.2, rtol=0)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


def test_importing_the_models_allocates_nothing():
    program = """
import torch
with torch.profiler.profile(profile_memory=True) as profile:
    from tfga_nb import SGAD, Separator, TFGANet
assert not any(event.cpu_memory_usage for event in profile.events())
"""
    subprocess.run([sys.executable, "-c", program], check=True)
