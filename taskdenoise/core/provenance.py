"""The record of how an output was made."""

from dataclasses import dataclass, field

from taskdenoise import __version__

FORMAT_VERSION = 1
_SETTINGS = ("Sigma", "Whiten", "Strength", "NoiseLevel", "NoiseFactor")


@dataclass(frozen=True)
class Provenance:
    model: str
    weights_sha256: str
    settings: dict[str, object] = field(default_factory=dict)

    def fields(self, role: str) -> dict[str, str]:
        """Return the attributes of a node, or the keys of a file, whose role is "denoised" or "residual"."""
        values = {"Format": FORMAT_VERSION, "Version": __version__, "Role": role, "Model": self.model}
        values |= {"WeightsSha256": self.weights_sha256, **self.settings}
        return {f"TaskDenoise.{key}": str(value) for key, value in values.items()}

    @classmethod
    def from_fields(cls, fields: dict[str, str]) -> tuple["Provenance", str]:
        """The inverse of `fields`; also returns the role."""
        own = {key.removeprefix("TaskDenoise."): value for key, value in fields.items()}
        settings: dict[str, object] = {key: own[key] for key in _SETTINGS if key in own}
        return cls(own["Model"], own["WeightsSha256"], settings), own["Role"]

    def __str__(self) -> str:
        return " ".join([self.model, *(f"{key.lower()} {value}" for key, value in self.settings.items())])
