import numpy as np
import torch

from tfga_nb import TFGANet
from tfga_nb.base.fit import FitSchedule
from tfga_nb.recordings.simulate import simulate_trials
from tfga_nb.signals.electrodes import load_montage
from tfga_nb.signals.envelope import envelope
from tfga_nb.signals.recipe import Recipe
from tfga_nb.training.extractor import ExtractorTraining, TrainingData, envelope_correlation, fit_extractor
from tfga_nb.training.segments import FreshSegments, cut_segment, labelled_starts, stack_segments
from tfga_nb.training.two_stage import fit_encoder, moment_correlations


def tiny_model():
    torch.manual_seed(0)
    return TFGANet.from_preset("small", blocks=1, width=48, memory_width=32)


def test_a_segments_target_changes_talker_at_the_very_sample_of_a_switch(speech):
    trial = next(simulate_trials(speech, listeners=1, trials=1, seconds=30, switch_every=8)).prepared(Recipe())
    switch, before = int(np.flatnonzero(np.diff(trial.attended))[0]) + 1, trial.attended[0]
    segment, at = cut_segment(trial, switch - 128, seconds=2, audio_rate_hz=16_000), switch * 125
    np.testing.assert_array_equal(segment.target[:16_000], trial.talkers[before, at - 16_000 : at])
    np.testing.assert_array_equal(segment.target[16_000:], trial.talkers[1 - before, at : at + 16_000])
    torch.testing.assert_close(segment.target + segment.ignored, segment.mixture)
    assert len(labelled_starts(trial, 2)) == 28 * 128 + 1


def test_fresh_segments_have_equally_long_audio_and_eeg(speech):
    rng = np.random.default_rng(0)
    batch = stack_segments([FreshSegments(speech, Recipe()).draw(3, rng) for _ in range(4)])
    assert (batch.mixture.shape, batch.eeg.shape) == ((4, 48_000), (4, 64, 384))


def test_with_its_aids_a_short_run_learns_the_envelope_and_beats_the_mixture(speech):
    model, rng = tiny_model(), np.random.default_rng(0)
    source, strangers = (
        FreshSegments(speech, model.recipe, 0.9, listeners, disguise=False) for listeners in (range(10, 30), range(10))
    )
    validation = [strangers.draw(2, rng) for _ in range(24)]
    schedule = FitSchedule(steps=80, steps_per_round=40, optimizer="muon", learning_rate=8e-3)
    history = fit_extractor(
        model, TrainingData(source, validation), ExtractorTraining(schedule, 8, (2,), easing_share=0)
    )
    assert history["validation"].max() > 0.5
    batch = stack_segments(validation)
    cue, ignored = model.eval().eeg_encoder(batch.eeg), torch.tensor(envelope(batch.ignored.numpy(), 16_000, 128))
    assert envelope_correlation(cue, batch.target_envelope).mean() > envelope_correlation(cue, ignored).mean() + 0.1


def test_the_first_stage_finds_the_moment_only_in_eeg_that_follows_the_speech(speech):
    model, rng = tiny_model(), np.random.default_rng(0)
    hearing, deaf = (FreshSegments(speech, model.recipe, tracking, range(3), disguise=False) for tracking in (0.6, 0))
    plan = ExtractorTraining(FitSchedule(100, steps_per_round=50, learning_rate=1e-2), 8, (2,), easing_share=0)
    fit_encoder(model, TrainingData(hearing, [hearing.draw(2, rng) for _ in range(4)]), plan)

    def by_moment(source):
        test = stack_segments([source.draw(2, rng) for _ in range(40)])
        return moment_correlations(model.eeg_encoder(test.eeg).detach(), test.target_envelope).mean(dim=0)

    assert by_moment(hearing)[0] > 0.15 > by_moment(deaf).abs().max()


def test_another_cap_gets_its_own_graph_and_keeps_the_mask(demo_model):
    model = TFGANet.from_pretrained("demo")
    model.adapt_to(Recipe(load_montage("biosemi128")))
    assert torch.equal(model.mask_head.weight, demo_model.mask_head.weight)
    assert model.eeg_encoder.time_graph.adjacency.shape == (128, 128)
