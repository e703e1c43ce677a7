import numpy as np
import pytest

from tfga_nb.recordings.splits import PROTOCOLS, make_splits
from tfga_nb.recordings.trial import Trial

SHARED = {
    "listener": lambda trial: {trial.listener},
    "audio": lambda trial: {track.tobytes() for track in trial.talkers} | {trial.story} - {None},
    "talker": lambda trial: set(trial.voices),
}
CLAIMS = {
    "loao": ["audio"],
    "lospo": ["talker"],
    "loso": ["listener"],
    "losao": ["listener", "audio"],
    "losso": ["listener", "talker"],
}


def design(rng, listeners, trials, voices, clips, stories=False):
    """Random pairs of voices, each reading one of a few clips."""
    sounds, made = rng.standard_normal((voices, clips, 8)).astype(np.float32), []
    for listener, number in np.ndindex(listeners, trials):
        pair, clip = rng.choice(voices, 2, replace=False), rng.integers(clips, size=2)
        story = str(clip[0]) if stories else None
        arrays = np.zeros((1, 4), np.float32), 128, ("Cz",), np.zeros(4, np.int8), sounds[pair, clip], 256
        made.append(Trial(str(listener), str(number), *arrays, story=story, voices=tuple(map(str, pair))))
    return made


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_protocol_shares_what_it_holds_out(protocol):
    supported = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        trials = design(rng, *rng.integers([1, 1, 2, 1], [8, 12, 12, 9]), stories=seed % 2)
        try:
            splits = make_splits(trials, protocol, seed)
        except ValueError as error:
            assert "trial" in str(error)
            continue
        supported += 1
        for split in splits:
            parts = split.train + split.valid + split.test
            assert split.train and split.valid and split.test and len(set(parts)) == len(parts)
            for kind in CLAIMS.get(protocol, []):
                seen, tested = (
                    set().union(*map(SHARED[kind], part)) for part in (split.train + split.valid, split.test)
                )
                assert not seen & tested
    assert supported >= 30


@pytest.mark.parametrize(
    ("protocol", "trials", "counts"), [("paper-kul", 8, [6, 1, 1]), ("paper-cocktail", 30, [23, 2, 5])]
)
def test_the_papers_numbers(protocol, trials, counts):
    split = make_splits(design(np.random.default_rng(0), 3, trials, 4, 9), protocol)[0]
    assert [len(part) / 3 for part in (split.train, split.valid, split.test)] == counts


def test_two_voices_cannot_be_held_out():
    with pytest.raises(ValueError, match="1 talker group"):
        make_splits(design(np.random.default_rng(0), 3, 8, voices=2, clips=9), "lospo")
