import torch


def errors(outputs, talkers):
    """`(orders, batch, 2)`."""
    return torch.stack([(one - talkers).square().mean(-1) for one in (outputs, outputs.flip(1))])


def either_order__chooses_once_for_the_batch(outputs, talkers):
    return min(errors(outputs, talkers).mean(-1), key=sum)


def either_order__lets_both_outputs_take_one_talker(outputs, talkers):
    return errors(talkers, outputs).amin(0).mean(-1)


def turned(piece, before, now):
    return piece.flip(0) if (before * now.flip(0)).sum() > (before * now).sum() else piece


def in_order__compares_with_the_piece_as_it_came(pieces, overlap):
    later = [turned(one, pieces[n, :, -overlap:], one[:, :overlap]) for n, one in enumerate(pieces[1:])]
    return torch.stack([pieces[0], *later])


def in_order__compares_whole_pieces(pieces, overlap):
    last = pieces[0]
    return torch.stack([last := turned(one, last, one) for one in pieces])


def in_order__takes_the_overlap_to_be_one(pieces, overlap):
    last = pieces[0]
    return torch.stack([last, *(last := turned(one, last[:, -1:], one[:, :1]) for one in pieces[1:])])
