"""Compare results between two environments, such as today's torch and torch 2.1 beside NumPy 2.

Run it once in each with the same .npz path: the first run stores its results, and the second compares.
"""

import sys
from pathlib import Path

import numpy as np
import torch

import taskdenoise as td
from taskdenoise.denoisers.settings import CT_MODELS
from taskdenoise.mri.simulation import simulate_scan

rng = np.random.default_rng(0)
disc = np.broadcast_to(np.hypot(*(np.mgrid[:96, :96] - 48)) < 40, (3, 96, 96))
hu, coils = 1040 * disc - 1000 + rng.normal(0, 30, disc.shape), simulate_scan(100.0 * disc, 5, rng).coils
results = {model: td.denoise_ct(hu, sigma=1, model=model) for model in CT_MODELS}
results |= {"coils": td.denoise_coils(coils), "magnitude": td.denoise_mri(np.abs(coils[0]))}
print("torch", torch.__version__, "NumPy", np.__version__)
if (path := Path(sys.argv[1])).exists():
    for name, stored in np.load(path).items():
        print(
            f"{name}: largest difference {np.abs(results[name] - stored).max() / np.abs(stored).max():.1e} of the peak"
        )
else:
    np.savez(path, **results)
