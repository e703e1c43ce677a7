import torch

from tfga_nb import si_sdr


def my_si_sdr__does_not_scale(estimate, reference):
    return 10 * torch.log10(reference.square().sum(-1) / (estimate - reference).square().sum(-1))


def my_si_sdr__shares_one_scale_between_the_rows(estimate, reference):
    target = (estimate * reference).sum() / reference.square().sum() * reference
    return 10 * torch.log10(target.square().sum(-1) / (estimate - target).square().sum(-1))


def my_si_sdr__takes_twenty_logarithms_of_energies(estimate, reference):
    return 2 * si_sdr(estimate, reference)


def judge__forgets_the_mixture(estimate, attended, ignored):
    return si_sdr(estimate, attended), si_sdr(estimate, attended) > si_sdr(estimate, ignored)


def judge__calls_any_improvement_the_right_talker(estimate, attended, ignored):
    improvement = si_sdr(estimate, attended) - si_sdr(attended + ignored, attended)
    return improvement, improvement > 0
