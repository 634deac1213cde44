"""One CT scan, from its file to its outputs."""

from pathlib import Path

from taskdenoise import pipeline
from taskdenoise.cli.outputs import Outputs
from taskdenoise.core.arrays import Progress
from taskdenoise.ct.other_units import Scale
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.io.reading import Source, paths_of, read_frames

_SOFT_TISSUE_WINDOW = (400.0, 40.0)


def denoise_file(
    source: Source,
    outputs: Outputs,
    settings: CtSettings,
    *,
    series: str | None = None,
    window: tuple[float, float] = _SOFT_TISSUE_WINDOW,
    progress: Progress | None = None,
) -> str:
    """Return a summary for the user."""
    outputs.check_paths(*paths_of(source, Path(settings.weights) if settings.weights else None))
    frames = [pipeline.checked(frame, settings) for frame in read_frames(source, series)]
    planes = frames[0].planes
    outputs.check_geometry(frames)
    denoised = pipeline.denoise([Scan.of(frame) for frame in frames], settings, progress)
    blur = f"sigma {settings.sigma:g} px ({settings.sigma * planes.pixel_mm:.2f} mm)"
    how = f"{settings.model}, {settings.look} look, {blur}"
    results = [frame.result for frame in denoised.frames]
    note = frames[0].note
    if settings.not_hu:
        scale = Scale(*(denoised.frames[0].summary[key] for key in ("air", "water")))
        window = (window[0] * scale.units_a_hu, scale.water + window[1] * scale.units_a_hu)
        note = f"{note} Took {scale}; --air and --water set them.".strip()
    if settings.slice_thickness_mm is None and (thickness := denoised.frames[0].summary.get("slice_thickness_mm")):
        note = f"{note} The noise is that of slices {thickness:.2g} mm thick; --slice-thickness-mm sets it.".strip()
    outputs.write(frames, results, denoised.provenance, planes, window=window, title=f"Result: {how}")
    return "\n".join(filter(None, (note, f"Denoised with {how}. {denoised.device}", f"Wrote {outputs}")))
