import numpy as np
from scipy.special import expit, logit

from tfga_nb.attention.switch_metrics import match_delays


def beliefs__lets_no_time_pass(margins, k, q):
    return expit(k * np.cumsum(margins))


def beliefs__forgets_switches_towards_the_second(margins, k, q):
    belief = 0.5
    return [belief := expit(logit(belief * (1 - q)) + k * margin) for margin in margins]


def beliefs__lets_time_pass_after_the_margin(margins, k, q):
    belief = 0.5
    return [belief := q + (1 - 2 * q) * expit(logit(belief) + k * margin) for margin in margins]


def scores(delays, true, reported):
    return 2 * len(delays) / (len(true) + len(reported)), np.mean(delays)


def score_switches__ignores_the_direction(true, reported):
    return scores(match_delays(*([(at, 0) for at, _ in one] for one in (true, reported))), true, reported)


def score_switches__uses_a_report_twice(true, reported):
    return scores([delay for one in true for delay in match_delays([one], reported)], true, reported)


def score_switches__ignores_false_alarms(true, reported):
    return scores(match_delays(true, reported), true, true)
