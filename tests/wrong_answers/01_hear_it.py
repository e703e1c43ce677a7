import numpy as np


def whose_voice__takes_the_smaller_sum(output, talkers):
    return (talkers @ output).argmin()


def whose_voice__ignores_the_signs(output, talkers):
    return (np.abs(talkers) @ np.abs(output)).argmax()


def splice__cuts_at_the_second_as_if_it_were_a_sample(before, after, second, rate):
    return np.hstack([before[:, : round(second)], after[:, round(second) :]])


def splice__starts_the_second_recording_from_its_beginning(before, after, second, rate):
    cut = round(second * rate)
    return np.hstack([before[:, :cut], after[:, :-cut]])
