def nearest_label__takes_the_farthest(new, known, labels):
    return labels[(new[:, None] - known).square().sum(-1).argmax(1)]


def nearest_label__returns_the_row(new, known, labels):
    return (new[:, None] - known).square().sum(-1).argmin(1)


def nearest_label__does_not_square(new, known, labels):
    return labels[(new[:, None] - known).abs().sum(-1).argmin(1)]


def other_starts__allows_overlap(samples, start, length):
    return [place for place in range(samples - length + 1) if place != start]


def other_starts__forbids_touching(samples, start, length):
    return [place for place in range(samples - length + 1) if abs(place - start) > length]


def other_starts__stops_one_early(samples, start, length):
    return [place for place in range(samples - length) if abs(place - start) >= length]


def split_both__trains_on_all_the_rest(listeners, stories, listener, story):
    test = (listeners == listener) & (stories == story)
    return ~test, test


def split_both__tests_on_either(listeners, stories, listener, story):
    test = (listeners == listener) | (stories == story)
    return ~test, test
