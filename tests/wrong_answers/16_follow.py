import torch


def errors(outputs, talkers):
    """`(orders, batch, 2)`."""
    return torch.stack([(one - talkers).square().mean(-1) for one in (outputs, outputs.flip(1))])


def either_order__chooses_once_for_the_batch(outputs, talkers):
    return min(errors(outputs, talkers).mean(-1), key=sum)


def either_order__lets_both_outputs_take_one_talker(outputs, talkers):
    return errors(talkers, outputs).amin(0).mean(-1)


def turned(window, before, now):
    return window.flip(0) if (before * now.flip(0)).sum() > (before * now).sum() else window


def in_order__compares_with_the_window_as_it_came(windows, overlap):
    later = [turned(one, windows[n, :, -overlap:], one[:, :overlap]) for n, one in enumerate(windows[1:])]
    return torch.stack([windows[0], *later])


def in_order__compares_whole_windows(windows, overlap):
    last = windows[0]
    return torch.stack([last := turned(one, last, one) for one in windows])
