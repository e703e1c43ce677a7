import numpy as np
import torch

from tfga_nb import SGAD, LinearDecoder

rng = np.random.default_rng(0)
eeg, streams = rng.standard_normal((8, 1280)), rng.standard_normal((2, 1280))
decoder = LinearDecoder(rate_hz=64).fit([eeg], [streams[0]])  # band-pass both first; 1 to 9 Hz is usual
envelope = decoder.reconstruct(eeg)
margins, _ = decoder.decode(eeg, streams)

rule = SGAD(embedding_size=0)  # reads margins alone; train it with tfga_nb.attention.sgad.fit_sgad
whole = rule(margins[None])  # .smoothed, .gate and .switch, each (batch, windows)
first, state = rule.step(margins[:1], None, None)
torch.testing.assert_close(first.smoothed, whole.smoothed[:, 0])
