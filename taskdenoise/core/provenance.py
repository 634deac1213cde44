"""The record of how an output was made."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from taskdenoise import __version__

FORMAT_VERSION = 1
_SETTINGS = ("Look", "Strength", "Sigma", "Whiten", "NoiseLevel", "NoiseFactor")
_FOUND = ("NoiseLevelUsed", "NoiseSupplied", "NoiseWeightsSha256", "FramesTogether", "Air", "Water", "SliceThickness")


@dataclass(frozen=True)
class Provenance:
    model: str
    weights_sha256: str
    settings: dict[str, object] = field(default_factory=dict)
    found: dict[str, object] = field(default_factory=dict)
    """What the denoiser read from the scan, and the hashes of any further weights."""

    @classmethod
    def of_frames(cls, frames: Sequence["Provenance"]) -> "Provenance":
        """Join the records of a series. A value that differs between frames is listed for each."""
        columns = {key: [str(frame.found[key]) for frame in frames] for key in frames[0].found}
        found = {key: " ".join(values) if len(set(values)) > 1 else values[0] for key, values in columns.items()}
        return replace(frames[0], found=dict(found))

    def fields(self, role: str) -> dict[str, str]:
        """Return the attributes of a node, or the keys of a file, whose role is "denoised" or "residual"."""
        values = {"Format": FORMAT_VERSION, "Version": __version__, "Role": role, "Model": self.model}
        values |= {"WeightsSha256": self.weights_sha256, **self.settings, **self.found}
        return {f"TaskDenoise.{key}": str(value) for key, value in values.items()}

    @classmethod
    def from_fields(cls, fields: dict[str, str]) -> tuple["Provenance", str]:
        """The inverse of `fields`; also returns the role."""
        own = {key.removeprefix("TaskDenoise."): value for key, value in fields.items()}
        own.setdefault("Look", "smooth")  # the only one that 0.5.0 had
        settings: dict[str, object] = {key: own[key] for key in _SETTINGS if key in own}
        found: dict[str, object] = {key: own[key] for key in _FOUND if key in own}
        return cls(own["Model"], own["WeightsSha256"], settings, found), own["Role"]

    def __str__(self) -> str:
        return " ".join([self.model, *(f"{key.lower()} {value}" for key, value in self.settings.items())])
