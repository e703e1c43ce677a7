import torch
from torch.nn import functional as F

from tfga_nb.extraction.speech_codec import apply_mask, band_strengths
from tfga_nb.signals.correlation import pearson


def stretch(cue, frames):
    return F.interpolate(cue, frames, mode="linear", align_corners=True).mT


def my_fusion__puts_the_cue_first(speech, cue, weight, bias):
    return torch.cat([stretch(cue[None], len(speech))[0], speech], dim=1) @ weight.T + bias


def my_fusion__repeats_the_steps(speech, cue, weight, bias):
    return torch.cat([speech, F.interpolate(cue[None], len(speech))[0].T], dim=1) @ weight.T + bias


def my_fusion__does_not_align_the_ends(speech, cue, weight, bias):
    return torch.cat([speech, F.interpolate(cue[None], len(speech), mode="linear")[0].T], dim=1) @ weight.T + bias


def assembled(model, mixture, eeg, norm, separator):
    encoded = model.codec.encode(mixture)
    fused = model.fusion(norm(band_strengths(encoded, 4)), stretch(model.eeg_encoder(eeg), encoded.shape[1]))
    return model.codec.decode(apply_mask(encoded, model.mask_head(separator(fused))), mixture.shape[-1])


def my_forward__skips_the_norm(model, mixture, eeg):
    return assembled(model, mixture, eeg, torch.nn.Identity(), model.separator)


def my_forward__skips_the_separator(model, mixture, eeg):
    return assembled(model, mixture, eeg, model.speech_norm, torch.nn.Identity())


def my_envelope_loss__drops_every_other_sample(cue, envelopes):
    return -10 * pearson(cue[:, 0], envelopes[:, ::2]).mean()


def my_envelope_loss__uses_every_feature(cue, envelopes):
    return -10 * pearson(cue, F.avg_pool1d(envelopes, 2)[:, None]).mean()


def my_envelope_loss__sums_over_the_batch(cue, envelopes):
    return -10 * pearson(cue[:, 0], F.avg_pool1d(envelopes, 2)).sum()
