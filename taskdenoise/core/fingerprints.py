"""Knowing this process's latest results again. Unlike a file or a node, an array carries no provenance."""

from collections import deque
from hashlib import blake2b

import numpy as np

from taskdenoise.core.arrays import Array

_results: deque[bytes] = deque(maxlen=4096)


def remember_result(result: Array, given: Array) -> None:
    """Take [z, y, x] volumes. A result that equals its input, as at strength 0, is still an original."""
    if (found := _fingerprint(result)) != _fingerprint(given):
        _results.append(found)


def is_result(volume: Array) -> bool:
    return _fingerprint(volume) in _results


def _fingerprint(volume: Array) -> bytes:
    sample = np.real(volume[len(volume) // 2, ..., ::3, ::3])
    return blake2b(sample.astype(np.float32).tobytes(), digest_size=16).digest()
