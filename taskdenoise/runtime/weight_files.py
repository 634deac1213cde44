"""Weights files: safetensors, so that opening one runs no code, with a versioned description inside."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError
from taskdenoise.core.resources import shipped_file
from taskdenoise.core.staging import staged

FORMAT_VERSION = 1
_KEY = "taskdenoise"


@dataclass(frozen=True)
class Weights:
    description: dict[str, Any]
    """Holds `model`, the network's `options` and how it was trained."""
    arrays: dict[str, Array]
    sha256: str


def read_weights(path: Path) -> Weights:
    try:
        with safe_open(path, "numpy") as file:
            description = json.loads((file.metadata() or {})[_KEY])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise InputError(f'"{path}" is not a TaskDenoise weights file ({error}).') from error
    if description.get("format") != FORMAT_VERSION:
        raise InputError(f'"{path}" has format {description.get("format")}. Update TaskDenoise to open it.')
    return Weights(description, arrays, hashlib.sha256(path.read_bytes()).hexdigest())


def read_model(model: str, path: Path | str | None = None) -> Weights:
    """Read the weights at `path`, which must be for this model, or else the shipped ones."""
    weights = read_weights(Path(path) if path else shipped_file("weights", f"{model}.safetensors"))
    if (found := weights.description.get("model")) != model:
        raise InputError(f'"{path}" holds weights for the model {found}, not {model}. Choose that model.')
    return weights


def write_weights(path: Path, arrays: Mapping[str, Array], description: Mapping[str, Any]) -> None:
    metadata = {_KEY: json.dumps({**description, "format": FORMAT_VERSION}, sort_keys=True)}
    with staged(path) as draft:
        draft.write_bytes(save(dict(arrays), metadata))
