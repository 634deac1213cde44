"""Keeping each patient's scans on one side of the split between training and validation."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from taskdenoise.core.errors import InputError

_VALIDATION_SHARE = 0.08


def patient_of(path: Path) -> str:
    """Name the patient of a volume file, given its path below the data folder.

    That is its top folder, else the first `_`-separated part of its name that holds a digit. Taking two
    patients for one does no harm here, so the rule errs that way.
    """
    if len(path.parts) > 1:
        return path.parts[0]
    stem = re.sub(r"(\.nii\.gz|\.\w+)$", "", path.name, flags=re.IGNORECASE)
    return next((part for part in stem.split("_") if re.search(r"\d", part)), re.sub(r"_[a-z]$", "", stem))


def by_patient[Item](patients: list[str], items: Iterable[Item], on_item: Callable[[], None]) -> dict[str, list[Item]]:
    grouped: dict[str, list[Item]] = {}
    for patient, item in zip(patients, items, strict=True):
        grouped.setdefault(patient, []).append(item)
        on_item()
    return grouped


@dataclass(frozen=True)
class Split[Item]:
    training: list[Item]
    validation: list[Item]
    description: dict[str, Any]
    """Counts and a digest only: weights get shared, and must not name patients."""


def split_by_patient[Item](items: Mapping[str, list[Item]], seed: int, digest: Callable[[Item], bytes]) -> Split[Item]:
    if len(items) < 2:
        raise InputError(
            f"Training needs scans of at least two patients, one of them for validation, and found {len(items)}. "
            "If the file names hide who is who, give each patient a folder."
        )
    count = max(1, round(_VALIDATION_SHARE * len(items)))
    held_back = set(np.random.default_rng(seed).permutation(sorted(items))[:count].tolist())
    training = [item for patient in items if patient not in held_back for item in items[patient]]
    validation = [item for patient in items if patient in held_back for item in items[patient]]
    description = {
        "patients": {"training": len(items) - count, "validation": count},
        "data": hashlib.sha256(b"".join(map(digest, training))).hexdigest(),
    }
    return Split(training, validation, description)
