import torch
from torch.nn import functional as F

from tfga_nb.attention.sgad import recursive_update


def smooth(gates, margins):
    return recursive_update(gates[None], margins[None], torch.zeros(1))[0]


def gated_average__does_not_clamp(margins, switch, a, b):
    gates = torch.sigmoid(b - a * switch)
    return gates, smooth(gates, margins)


def gated_average__gates_the_new_margin(margins, switch, a, b):
    gates = torch.sigmoid(b - a * switch).clamp(0.05, 0.95)
    return gates, smooth(1 - gates, margins)


def gated_average__keeps_the_last_margin_and_not_the_average(margins, switch, a, b):
    gates = torch.sigmoid(b - a * switch).clamp(0.05, 0.95)
    return gates, gates * F.pad(margins, (1, -1)) + (1 - gates) * margins


def attend(queries, keys, values, youngest, oldest, scale=0.5):
    ages = torch.arange(len(keys))[:, None] - torch.arange(len(keys))
    return (scale * queries @ keys.T).masked_fill((ages < youngest) | (ages > oldest), -torch.inf).softmax(-1) @ values


def look_back__sees_the_future(queries, keys, values, reach):
    return attend(queries, keys, values, 1 - reach, reach - 1)


def look_back__reaches_one_too_far(queries, keys, values, reach):
    return attend(queries, keys, values, 0, reach)


def look_back__does_not_scale(queries, keys, values, reach):
    return attend(queries, keys, values, 0, reach - 1, scale=1)


def nearness_to__adds_the_triangles(times, switches, radius):
    return (1 - (times[:, None] - switches).abs() / radius).clamp(min=0).sum(1)


def nearness_to__goes_below_zero(times, switches, radius):
    return 1 - (times[:, None] - switches).abs().amin(1) / radius
