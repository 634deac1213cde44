"""TaskDenoise: denoising for low-dose CT and low-field MRI that shows what it removed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from taskdenoise.core.errors import InputError

if TYPE_CHECKING:
    from taskdenoise.api import denoise_coils, denoise_ct, denoise_mri, read_noise, slice_thickness
    from taskdenoise.ct.simulation import Dose, simulate_low_dose
    from taskdenoise.evaluation.api import contrast_detail, evaluate, sample_lesions, write_trials
    from taskdenoise.evaluation.exchange import score_trials
    from taskdenoise.evaluation.lesions import Lesion
    from taskdenoise.evaluation.observers import detectability
    from taskdenoise.evaluation.pooling import pool
    from taskdenoise.evaluation.results import Evaluation
    from taskdenoise.measurement.api import measure
    from taskdenoise.measurement.request import Insert
    from taskdenoise.mri.coils import sensitivity_maps
    from taskdenoise.mri.supplied_noise import Noise

__version__ = "0.6.0"
__all__ = [
    "Dose",
    "Evaluation",
    "InputError",
    "Insert",
    "Lesion",
    "Noise",
    "contrast_detail",
    "denoise_coils",
    "denoise_ct",
    "denoise_mri",
    "detectability",
    "evaluate",
    "measure",
    "pool",
    "read_noise",
    "sample_lesions",
    "score_trials",
    "sensitivity_maps",
    "simulate_low_dose",
    "slice_thickness",
    "write_trials",
]

# Loaded on first use, so that importing the package costs nothing and needs no torch.
_HOMES = {
    "denoise_ct": "taskdenoise.api",
    "denoise_coils": "taskdenoise.api",
    "denoise_mri": "taskdenoise.api",
    "slice_thickness": "taskdenoise.api",
    "read_noise": "taskdenoise.api",
    "Noise": "taskdenoise.mri.supplied_noise",
    "sensitivity_maps": "taskdenoise.mri.coils",
    "detectability": "taskdenoise.evaluation.observers",
    "evaluate": "taskdenoise.evaluation.api",
    "contrast_detail": "taskdenoise.evaluation.api",
    "sample_lesions": "taskdenoise.evaluation.api",
    "write_trials": "taskdenoise.evaluation.api",
    "score_trials": "taskdenoise.evaluation.exchange",
    "pool": "taskdenoise.evaluation.pooling",
    "Lesion": "taskdenoise.evaluation.lesions",
    "Evaluation": "taskdenoise.evaluation.results",
    "measure": "taskdenoise.measurement.api",
    "Insert": "taskdenoise.measurement.request",
    "Dose": "taskdenoise.ct.simulation",
    "simulate_low_dose": "taskdenoise.ct.simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'taskdenoise' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
