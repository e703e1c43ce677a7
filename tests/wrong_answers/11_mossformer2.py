from torch.nn import functional as F

from tfga_nb.base.kernels import depthwise


def my_memory__ignores_the_dilation(p, taps, dilation):
    return depthwise(p[None], taps)[0]


def my_memory__reverses_the_taps(p, taps, dilation):
    return depthwise(p[None], taps.flip(1), dilation)[0]


def my_memory__wraps_around_the_ends(p, taps, dilation):
    return sum(tap * p.roll(-dilation * (k - taps.shape[1] // 2), 0) for k, tap in enumerate(taps.T))


def norms(x, all_axes, correction=0):
    return tuple((x - x.mean(axes, True)) / x.std(axes, correction=correction, keepdim=True) for axes in all_axes)


def my_norms__swaps_layer_and_instance(x):
    return norms(x, [1, 2, (1, 2)])


def my_norms__pools_the_batch(x):
    return norms(x, [2, 1, (0, 1, 2)])


def my_norms__divides_by_one_fewer(x):
    return norms(x, [2, 1, (1, 2)], correction=1)


def my_recurrent__remembers_the_gate(x, make_u, make_v, taps):
    return x + (x @ make_u) * (x @ make_v + depthwise(x @ make_v, taps))


def my_recurrent__forgets_the_residual_of_the_memory(x, make_u, make_v, taps):
    return x + (x @ make_v) * depthwise(x @ make_u, taps)


def my_recurrent__adds_a_sigmoid(x, make_u, make_v, taps):
    return x + F.sigmoid(x @ make_v) * (x @ make_u + depthwise(x @ make_u, taps))
