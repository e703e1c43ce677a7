import torch
from torch.nn import functional as F


def _outputs(audio, filters, stride):
    return audio.unfold(0, filters.shape[1], stride) @ filters.T


def my_encode__negates_after_the_relu(audio, filters, stride):
    kept = _outputs(audio, filters, stride).relu()
    return torch.cat([kept, -kept], dim=-1)


def my_encode__puts_each_partner_beside_its_filter(audio, filters, stride):
    outputs = _outputs(audio, filters, stride)
    return torch.stack([outputs, -outputs], dim=-1).flatten(1).relu()


def my_encode__flips_the_filters(audio, filters, stride):
    outputs = _outputs(audio, filters.flip(1), stride)
    return torch.cat([outputs, -outputs], dim=-1).relu()


def my_decode__overwrites_where_pieces_overlap(amounts, filters, stride):
    sound = torch.zeros((len(amounts) - 1) * stride + filters.shape[1])
    for t, piece in enumerate(amounts @ filters):
        sound[t * stride : t * stride + len(piece)] = piece
    return sound


def my_decode__always_steps_by_half_the_kernel(amounts, filters, stride):
    return F.conv_transpose1d(amounts.T, filters[:, None], stride=filters.shape[1] // 2)[0]


def measure_and_mask__groups_neighbouring_filters(encoded, mask):
    by_band = encoded.reshape(len(encoded), mask.shape[1], -1)
    return by_band.norm(dim=2), (by_band * mask[..., None]).flatten(1)


def measure_and_mask__adds_without_squaring(encoded, mask):
    by_band = encoded.reshape(len(encoded), -1, mask.shape[1])
    return by_band.sum(dim=1), (by_band * mask[:, None]).flatten(1)
