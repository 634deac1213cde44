"""The .bval and .bvec files that go beside a diffusion series in NIfTI, which has no place for them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.volume import Volume
from taskdenoise.io.volume_files import volume_suffix


def gradient_files(frames: Sequence[Volume], path: Path) -> dict[Path, str]:
    """Return the text of each file, if the output is NIfTI and the frames have b-values."""
    suffix = volume_suffix(path)
    if not suffix.startswith(".nii") or len(frames) < 2 or not any(any(frame.diffusion) for frame in frames):
        return {}
    table = np.array([(*frame.diffusion, 0, 0, 0, 0)[:4] for frame in frames], float).T
    # FSL's gradients lie along the voxels' axes, of which the first is reversed if they are right-handed.
    axes = frames[0].directions[::-1]
    vectors = np.diag([-np.sign(np.linalg.det(axes)), 1, 1]) @ axes @ table[1:]
    stem = path.name[: -len(suffix)]
    return {path.with_name(f"{stem}.bval"): _text(table[:1]), path.with_name(f"{stem}.bvec"): _text(vectors)}


def _text(rows: Array) -> str:
    return "".join(" ".join(f"{value + 0:g}" for value in row.round(6)) + "\n" for row in rows)
