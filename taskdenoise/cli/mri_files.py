"""One MR scan, from its file to its outputs."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from taskdenoise.core.arrays import Progress
from taskdenoise.io.mri_reading import read_mri
from taskdenoise.io.outputs import Outputs
from taskdenoise.io.raw import ArrayHints
from taskdenoise.io.reading import Source, paths_of
from taskdenoise.mri.settings import MriSettings
from taskdenoise.mri.sources import without_phase


def denoise_file(
    source: Source,
    outputs: Outputs,
    settings: MriSettings,
    *,
    hints: ArrayHints = ArrayHints(),  # noqa: B008 - frozen
    series: int | None = None,
    phase: Path | None = None,
    phase_series: int | None = None,
    keep_phase: bool = False,
    weights: Path | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> str:
    """Return a summary for the user."""
    outputs.check_paths(*paths_of(source, phase, weights))
    frames = read_mri(source, hints, series=series, phase=phase, phase_series=phase_series)
    first = frames[0]
    outputs.check_geometry(frames, is_complex=keep_phase and np.iscomplexobj(first.voxels))
    from taskdenoise.mri.denoise import MriDenoiser  # torch takes seconds to load, and a refusal should not wait
    from taskdenoise.mri.scan import MriScan

    denoiser, has_coils = MriDenoiser(weights, device), first.voxels.ndim == 4
    planes = first.planes
    inputs, results, levels = [], [], []
    for frame in frames:
        scan = MriScan(frame.slices, frame.name, whiten=settings.whiten, noise_scan=frame.noise_scan)
        result = planes.restore(denoiser.denoise(scan, settings, progress))
        shown = scan.all_shown() if has_coils else frame.voxels
        if not keep_phase:
            shown, result = without_phase(shown), without_phase(result)
        inputs.append(replace(frame, voxels=shown))
        results.append(result)
        levels.append(f"noise {scan.noise_level:.3g}, SNR {scan.noise.snr:.1f}")
    provenance = settings.provenance(denoiser.runner.weights_sha256, has_coils=has_coils)
    top = float(np.quantile(np.abs(results[0]), 0.997)) or 1.0
    outputs.write(inputs, results, provenance, planes, window=(top, top / 2), title="Result: SNAC-DL")
    kind = f"{len(first.voxels)} coils" if has_coils else "complex images" if scan.has_phase else "magnitude images"
    which = f" in the first of {len(frames)} frames" * (len(frames) > 1)
    about = f"Denoised {kind}: {levels[0]}{which}. {denoiser.runner.choice}"
    return "\n".join(filter(None, (first.note, about, f"Wrote {outputs}")))
