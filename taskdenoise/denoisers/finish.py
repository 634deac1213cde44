"""The light step after the network: look, sigma and strength. The panels run it too, so it needs no torch."""

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.blur import blur_known
from taskdenoise.denoisers.interface import Maps
from taskdenoise.denoisers.settings import CtSettings, Settings


def finish(given: Array, maps: Maps, settings: Settings) -> Array:
    """Return the result for a [y, x] slice. It starts from the map "input" where there is one, as for coils."""
    start, full = maps.get("input", given), maps[settings.look]
    if isinstance(settings, CtSettings):
        full = blur_known(full, settings.sigma - settings.network_sigma)
    if "input" in maps:  # so that full strength keeps exact zeros, which a difference would round away
        strength = np.float32(settings.strength)
        return np.asarray(strength * full + (1 - strength) * start, full.dtype)
    change = full - start.astype(full.dtype, copy=False)
    np.copyto(change, 0, where=np.isnan(change))
    change *= np.float32(settings.strength)
    return np.asarray(np.add(change, start, out=change, casting="unsafe"))
