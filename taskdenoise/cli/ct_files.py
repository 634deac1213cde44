"""One CT scan, from its file to its outputs."""

from pathlib import Path

from taskdenoise.core.arrays import Progress
from taskdenoise.ct.settings import CtSettings
from taskdenoise.io.ct_reading import checked_ct
from taskdenoise.io.outputs import Outputs
from taskdenoise.io.reading import Source, paths_of, read_frames

_SOFT_TISSUE_WINDOW = (400.0, 40.0)


def denoise_file(
    source: Source,
    outputs: Outputs,
    settings: CtSettings,
    *,
    series: int | None = None,
    weights: Path | None = None,
    assume_hu: bool = False,
    device: str = "auto",
    window: tuple[float, float] = _SOFT_TISSUE_WINDOW,
    progress: Progress | None = None,
) -> str:
    """Return a summary for the user."""
    outputs.check_paths(*paths_of(source, weights))
    frames = [checked_ct(frame, assume_hu=assume_hu) for frame in read_frames(source, series)]
    planes = frames[0].planes
    outputs.check_geometry(frames)
    from taskdenoise.ct.denoise import CtDenoiser  # torch takes seconds to load, and a refusal should not wait

    denoiser = CtDenoiser(settings.model, weights, device)
    results = [denoiser.denoise(frame.voxels, planes, settings, frame.name, progress) for frame in frames]
    how = f"{settings.model}, sigma {settings.sigma:g} px ({settings.sigma * planes.pixel_mm:.2f} mm)"
    provenance = settings.provenance(denoiser.runner.weights_sha256)
    outputs.write(frames, results, provenance, planes, window=window, title=f"Result: {how}")
    return f"Denoised with {how}. {denoiser.runner.choice}\nWrote {outputs}"
