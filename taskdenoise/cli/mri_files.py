"""One MR scan, from its file to its outputs."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from taskdenoise import pipeline
from taskdenoise.cli.noise_files import NoiseFiles
from taskdenoise.cli.outputs import Outputs
from taskdenoise.core.arrays import Progress
from taskdenoise.core.errors import worded
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import MriSettings
from taskdenoise.io.mri_reading import read_mri
from taskdenoise.io.raw import ArrayHints
from taskdenoise.io.reading import Source, paths_of
from taskdenoise.mri.sources import without_phase


def denoise_file(
    source: Source,
    outputs: Outputs,
    settings: MriSettings,
    *,
    hints: ArrayHints = ArrayHints(),  # noqa: B008 - frozen
    noise: NoiseFiles = NoiseFiles(),  # noqa: B008 - frozen
    series: str | None = None,
    phase: Path | None = None,
    phase_series: str | None = None,
    imaginary: Path | None = None,
    imaginary_series: str | None = None,
    keep_phase: bool = False,
    progress: Progress | None = None,
) -> str:
    """Return a summary for the user."""
    weights = Path(settings.weights) if settings.weights else None
    outputs.check_paths(*paths_of(source, phase, imaginary, weights, *noise.paths))
    frames = read_mri(
        source,
        hints,
        series=series,
        phase=phase,
        phase_series=phase_series,
        imaginary=imaginary,
        imaginary_series=imaginary_series,
    )
    first = frames[0]
    outputs.check_geometry(frames, is_complex=keep_phase and np.iscomplexobj(first.voxels))
    scans = [Scan.of(frame) for frame in noise.given_to(frames)]
    denoised = pipeline.denoise(scans, settings, progress, keep_noise=bool(outputs.noise_map))
    maps = [made.noise_map for made in denoised.frames if made.noise_map is not None]
    maps = maps[:1] if all(each is maps[0] for each in maps) else maps
    shown = (lambda values: values) if keep_phase else without_phase
    inputs = [replace(frame, voxels=shown(made.input)) for frame, made in zip(frames, denoised.frames, strict=True)]
    results, summary = [shown(made.result) for made in denoised.frames], denoised.frames[0].summary
    top = float(np.quantile(np.abs(results[0]), 0.997)) or 1.0
    title = f"Result: SNAC-DL, {settings.look} look"
    outputs.write(
        inputs, results, denoised.provenance, first.planes, window=(top, top / 2), title=title, noise_maps=maps
    )
    images = "complex images" if summary["has_phase"] else "magnitude images"
    kind = f"{len(first.voxels)} coils" if first.voxels.ndim == 4 else images
    which = f" in the first of {len(frames)} frames" * (len(frames) > 1)
    if "FramesTogether" in denoised.provenance.found:
        kind, which = f"{len(frames)} frames together, as {kind}", " in the first"
        if shared := summary["frame_correlation"]:
            which += f"; neighbouring frames' noise correlates by {shared:g}"
    about = f"Denoised {kind}: noise {summary['noise_level']:.3g}, SNR {summary['snr']:.1f}{which}. {denoised.device}"
    return "\n".join(filter(None, (first.note, worded(denoised.warning, "cli"), about, f"Wrote {outputs}")))
