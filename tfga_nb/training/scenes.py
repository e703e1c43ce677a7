"""Two-talker scenes, drawn afresh for every step on the device that trains: speed, tone, room, level, pauses, noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.fft import irfft, rfft
from torch.nn import functional as F

from tfga_nb.recordings.speech import AUDIO_RATE_HZ
from tfga_nb.signals.audio import Array

OVERSAMPLING, ECHO_SAMPLES = 4, 8_192


def amplitude(decibels: Tensor) -> Tensor:
    return torch.exp(0.115129 * decibels)


class SoundBank:
    """Recordings, oversampled so that a straight line between samples can play them at any speed.

    A longer one is drawn more often, though not in proportion: variety matters more. `weights` scale that.
    """

    def __init__(self, sounds: Sequence[Array], device: torch.device, weights: Sequence[float] | None = None) -> None:
        pieces = []
        for sound in sounds:
            wave, size = torch.tensor(sound, device=device), 1 << len(sound).bit_length()
            fine = OVERSAMPLING * irfft(rfft(wave / wave.std(), size), OVERSAMPLING * size)
            pieces.append(fine[: OVERSAMPLING * len(wave)].half())
        self.samples, self.lengths = torch.cat(pieces), torch.tensor([len(piece) for piece in pieces], device=device)
        chances = self.lengths**0.6 * torch.tensor(weights or 1.0, device=device)
        self.starts, self.shares = self.lengths.cumsum(0) - self.lengths, (chances / chances.sum()).cumsum(0)

    def choose(self, count: int) -> Tensor:
        chosen = torch.searchsorted(self.shares, torch.rand(count, device=self.shares.device))
        return chosen.clamp_max(len(self.shares) - 1)

    def play(self, which: Tensor, speed: Tensor, samples: int) -> Tensor:
        """`(count, samples)` from a random moment on, at `(count, 1)` speeds. A recording that ends starts again."""
        length, steps = self.lengths[which, None], OVERSAMPLING * torch.arange(samples, device=speed.device)
        at = torch.rand_like(speed).double() * length + speed.double() * steps
        index = self.starts[which, None] + at.long() % (length - 1)
        return torch.lerp(self.samples[index].float(), self.samples[index + 1].float(), at.frac().float())


@dataclass(frozen=True)
class Scenes:
    speech: SoundBank
    noise: SoundBank

    def __call__(self, count: int, samples: int) -> tuple[Tensor, Tensor]:
        """`(count, samples)` mixtures, and both talkers as the microphone hears them, without the noise."""
        size = samples + ECHO_SAMPLES + -samples % ECHO_SAMPLES
        hertz = torch.linspace(0, AUDIO_RATE_HZ / 2, size // 2 + 1, device=self.device)
        tones = self.tone(2 * count, hertz, 3).view(count, 2, -1)
        talkers = rfft(self.voices(count, samples), size) * tones * self.rooms(count, size, hertz)
        noise = F.normalize(self.noises(count, samples, size, hertz), dim=-1) * talkers.norm(dim=-1).mean(1, True)
        noise = noise * amplitude(-self.between(4, 30, count)) * self.sometimes(0.5, count)
        cutoff = torch.where(self.sometimes(0.15, count), self.between(3_400, 7_600, count), 20_000)
        channel = torch.sigmoid((cutoff - hertz) / 60)
        talkers, noise = irfft(talkers * channel[:, None])[..., :samples], irfft(noise * channel)[..., :samples]
        mixture = talkers.sum(dim=1) + noise
        gain = 0.05 / (mixture.std(dim=-1, keepdim=True) + 1e-6)
        return mixture * gain, talkers * gain[:, None]

    @property
    def device(self) -> torch.device:
        return self.speech.samples.device

    def between(self, low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * torch.rand(*shape, 1, device=self.device)

    def sometimes(self, chance: float, *shape: int) -> Tensor:
        return self.between(0, 1, *shape) < chance

    def pause(self, chance: float, longest: float, samples: int, *shape: int) -> Tensor:
        """Gains of 1 that, with this chance, fall to 0 for up to the share `longest` of the time."""
        from_middle = (torch.linspace(0, 1, samples, device=self.device) - self.between(0, 1, *shape)).abs()
        inside = (self.between(0.05, longest / 2, *shape) - from_middle) * samples / 400
        return 1 - self.sometimes(chance, *shape) * inside.clamp(0, 1)

    def voices(self, count: int, samples: int) -> Tensor:
        """`(count, 2, samples)`: two talkers, mostly at another speed. One may pause, or both."""
        first, second = self.speech.choose(count), self.speech.choose(count)
        second = torch.where(first == second, (second + 1) % len(self.speech.shares), second)
        speed = torch.exp(self.between(-0.2, 0.16, count, 2) * self.sometimes(0.8, count, 1)).view(-1, 1)
        voices = self.speech.play(torch.stack([first, second], dim=1).flatten(), speed, samples).view(count, 2, -1)
        levels = amplitude(2.5 * torch.randn(count, 2, 1, device=self.device).clamp(-2.5, 2.5))
        return voices * levels * self.pause(0.15, 0.7, samples, count, 2) * self.pause(0.08, 0.4, samples, count, 1)

    def tone(self, count: int, hertz: Tensor, decibels: float) -> Tensor:
        """A smooth random gain over frequency."""
        place, order = torch.log2(1 + hertz / 200) / 5.4, torch.arange(1, 6, device=self.device)
        curve = (torch.randn(count, 5, device=self.device) / order**0.5) @ torch.cos(torch.pi * order[:, None] * place)
        return amplitude(decibels * self.between(0, 1, count) * curve)

    def rooms(self, count: int, size: int, hertz: Tensor) -> Tensor:
        """Transfer functions of two places in each of `count` rooms. Over half of them have no echo."""
        seconds, shape = torch.arange(ECHO_SAMPLES, device=self.device) / AUDIO_RATE_HZ, (count, 2, ECHO_SAMPLES)
        density = (0.01 + (seconds / self.between(0.02, 0.1, count, 1)) ** 2).clamp_max(1)
        echoes = torch.randn(shape, device=self.device) * (torch.rand(shape, device=self.device) < density)
        echoes = echoes / density**0.5 * (seconds > self.between(0.001, 0.012, count, 2))
        fall = -60 * seconds / self.between(0.12, 0.75, count, 1)
        low, high = (rfft(F.normalize(echoes * amplitude(fall / share), dim=-1), size) for share in (1, 0.6))
        blend = hertz / (hertz + 3_000)  # high tones die away sooner
        strength = amplitude(-self.between(-1, 13, count, 1) - self.between(-3, 3, count, 2))
        return 1 + self.sometimes(0.45, count, 1) * strength * (low * (1 - blend) + high * blend)

    def noises(self, count: int, samples: int, size: int, hertz: Tensor) -> Tensor:
        """Spectra of recorded noise, of babble, or of noise from white to brown."""
        recorded = self.noise.play(self.noise.choose(count), torch.exp(self.between(-0.5, 0.3, count)), samples)
        crowd = self.speech.play(self.speech.choose(count), torch.exp(self.between(-0.1, 0.1, count)), samples)
        babble = torch.stack([crowd.roll((row, 7_001 * row), (0, 1)) for row in range(7)]).sum(dim=0)
        kind = self.between(0, 1, count)
        noise = torch.where(kind < 0.5, recorded, torch.where(kind < 0.75, babble, torch.randn_like(crowd)))
        tilt = (1 + hertz / 100) ** (-self.between(0, 1.2, count) * (kind >= 0.75))
        return rfft(noise, size) * self.tone(count, hertz, 7) * tilt
