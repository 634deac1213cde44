"""Denoising each scan of a cohort."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import ClassVar

from taskdenoise.cli import ct_files, mri_files
from taskdenoise.cli.cohort import Job
from taskdenoise.cli.cohort_listing import Entry
from taskdenoise.cli.outputs import Outputs
from taskdenoise.denoisers.settings import CtSettings, MriSettings, Settings
from taskdenoise.io.raw import ArrayHints, UnusedHintError
from taskdenoise.runtime.weight_files import read_model


@dataclass(frozen=True)
class Denoising(Job):
    done: ClassVar = "denoised"

    settings: Settings
    residuals: bool = False
    hints: ArrayHints = ArrayHints()  # noqa: RUF009 - frozen

    @property
    def takes_raw(self) -> bool:
        return isinstance(self.settings, MriSettings)

    @property
    def choices(self) -> dict[str, object]:
        digest = read_model(self.settings.model, self.settings.weights).sha256
        settings = {name: value for name, value in asdict(self.settings).items() if name not in ("weights", "device")}
        return {"weights": digest, "settings": settings, "hints": asdict(self.hints), "residual": self.residuals}

    def outputs(self, scan: Entry) -> list[Path]:
        roles = ["denoised", "residual"] if self.residuals else ["denoised"]
        return [Path(f"{self.out_folder / scan.name}_{role}.nrrd") for role in roles]

    def record_path(self, scan: Entry) -> Path:
        return self.outputs(scan)[0].with_suffix(".json")

    def run(self, scan: Entry) -> str:
        """The hints are for the cohort's bare arrays, among which there may be others."""
        source, outputs = scan.frames or scan.files[0], Outputs(*self.outputs(scan))
        try:
            if isinstance(self.settings, CtSettings):
                said = ct_files.denoise_file(source, outputs, self.settings)
            elif isinstance(self.settings, MriSettings):
                said = mri_files.denoise_file(source, outputs, self.settings, hints=self.hints)
        except UnusedHintError as error:
            usual = {name: getattr(ArrayHints(), name) for name in error.names}
            note = replace(self, hints=replace(self.hints, **usual)).run(scan)
            return f"Read without --{', --'.join(error.names)}, since it describes itself. {note}".strip()
        return said.rpartition("Denoised ")[0].strip()
