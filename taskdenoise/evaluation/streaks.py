"""Whether a lesion's own place varies more from slice to slice than the noise that is simulated there.

That noise is read from the flattest tissue nearby, so it misses local streaks. Needs no torch.
"""

import numpy as np
from scipy import fft

from taskdenoise.core.arrays import Array, Floats
from taskdenoise.evaluation.lesions import region
from taskdenoise.evaluation.local_noise import LocalNoise, on_grid
from taskdenoise.evaluation.observers import expected_d_prime

_NEAR = 6  # pixels each way


def spread_over_noise(differences: Floats, lesion: Array, noise: LocalNoise) -> float:
    """Return how much more a square [y, x] lesion's score varies in the scan than in this noise.

    `differences` are [n, y, x] between slices that share no noise, over the root of two, centred on the lesion.
    """
    centre = [length // 2 for length in differences.shape[1:]]
    near = region(differences, centre, len(lesion) + 2 * _NEAR)
    near = near - np.median(near, (1, 2), keepdims=True)  # a slice's mean does not hide a lesion
    shape, shifts = near.shape[1:], slice(2 * _NEAR + 1)
    scores = fft.irfft2(fft.rfft2(near) * fft.rfft2(lesion, shape).conj(), shape)[:, shifts, shifts]
    simulated = np.square(lesion).sum() / expected_d_prime(lesion, on_grid(noise.spectrum, 4 * len(lesion)), "npw")
    return float(np.sqrt(np.mean(scores**2)) / simulated)
