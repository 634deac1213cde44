"""Evaluating each scan of a cohort, and pooling the results by patient."""

import re
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from pathlib import Path
from typing import ClassVar
from uuid import uuid4
from zlib import crc32

from taskdenoise.cli.cohort import Job, Outcome
from taskdenoise.cli.cohort_listing import Entry
from taskdenoise.cli.evaluation_request import Request
from taskdenoise.cli.ownership import check_replaceable
from taskdenoise.core.errors import InputError
from taskdenoise.core.staging import staged
from taskdenoise.denoisers.settings import SETTINGS
from taskdenoise.evaluation.peers import PEERS
from taskdenoise.evaluation.pooling import Pooled, pool
from taskdenoise.evaluation.results import Evaluation, Row
from taskdenoise.evaluation.study import Study
from taskdenoise.evaluation.tables import write_all
from taskdenoise.io.dicom_tags import Tags, read_header
from taskdenoise.io.mri_reading import read_raw_or_volume
from taskdenoise.io.raw import ArrayHints
from taskdenoise.io.tables import write_csv
from taskdenoise.io.volume_files import is_volume_file
from taskdenoise.runtime.weight_files import read_model
from taskdenoise.training.patients import patient_of

SITES, POOLED = "sites.csv", "pooled.csv"
_SUFFIXES = re.compile(r"(\.seg)?(\.nii\.gz|\.nrrd|\.nhdr|\.nii|\.mha|\.mhd|\.hdr)$", re.IGNORECASE)


@dataclass(frozen=True)
class Evaluating(Job):
    done: ClassVar = "evaluated"

    request: Request
    sites: int
    segments: Path | None
    patient: re.Pattern[str] | None

    @property
    def takes_raw(self) -> bool:
        return self.request.modality == "MR"

    @property
    def choices(self) -> dict[str, object]:
        denoising = dict(self.request.denoising, weights=None, device=None)
        chosen = asdict(replace(self.request, denoising=denoising))
        models = [denoising["model"]] if denoising["model"] else [kind.model for kind in SETTINGS.values()]
        own = self.request.denoising["weights"]
        digests = [crc32(own.read_bytes())] if own else [read_model(model, None).sha256 for model in models]
        # Nothing tells whether a user's function still does what it did, so its results are never reused.
        is_known = all(each in PEERS for each in self.request.options.compared.values())
        return {"weights": digests, **chosen, "sites": self.sites, "run": None if is_known else uuid4().hex}

    def inputs(self, scan: Entry) -> Sequence[Path]:
        return [*scan.files, *self._segments_of(scan)]

    def outputs(self, scan: Entry) -> list[Path]:
        return [Path(f"{self.out_folder / scan.name}_evaluation.json")]

    def record_path(self, scan: Entry) -> Path:
        return Path(f"{self.out_folder / scan.name}_evaluated.json")

    def run(self, scan: Entry) -> str:
        (output,), source, segments = self.outputs(scan), scan.frames or scan.files[0], self._segments_of(scan)
        check_replaceable(output, "record")
        self._patient_of(scan)
        if self.segments and len(segments) != 1:
            raise InputError(f'It needs one label map of its own name in "{self.segments}", and has {len(segments)}.')
        volume, *later = read_raw_or_volume(source, ArrayHints(), None)
        notes = [volume.note, f"Evaluated the first of {len(later) + 1} frames." * bool(later)]
        volume, options = self.request.checked(volume, source, notes.append)
        # With one seed, all the patients would share the luck of the same noise.
        options = replace(options, seed=crc32(scan.name.as_posix().encode(errors="replace"), options.seed % 2**32))
        lesions = self.request.sampled(volume, options, self.sites, segments[0] if segments else None)
        write_all(Study.of(volume, lesions, options).run(), {"results": output})
        return " ".join(filter(None, notes))

    def _segments_of(self, scan: Entry) -> list[Path]:
        """Those with the scan's name below their own folder; for DICOM, else with that of the scan's folder."""
        if not self.segments:
            return []
        for name in (scan.name, scan.name.parent) if scan.frames else (scan.name,):
            folder, stem = self.segments / name.parent, _SUFFIXES.sub("", name.name)
            files = sorted(folder.iterdir()) if folder.is_dir() else []
            if found := [file for file in files if _SUFFIXES.sub("", file.name) == stem and is_volume_file(file)]:
                return found
        return []

    def _patient_of(self, scan: Entry) -> str:
        if self.patient:
            if not (found := self.patient.search(scan.name.as_posix())):
                raise InputError(f'--patient finds nothing in "{scan.name.as_posix()}".')
            return found[found.lastindex or 0]
        named = Tags.of_file(read_header(scan.frames[0][0].path)).text("PatientID") if scan.frames else ""
        return named or patient_of(scan.name)

    def check_tables(self) -> None:
        for name in (SITES, POOLED):
            check_replaceable(self.out_folder / name, "table")

    def write_tables(self, outcomes: dict[Entry, Outcome]) -> list[Pooled]:
        """Patients go by number, since their IDs may name them."""
        patients: dict[str, list[Evaluation]] = {}
        numbers: dict[str, int] = {}
        rows: list[tuple[object, ...]] = []
        for scan in (scan for scan, outcome in outcomes.items() if outcome.output):
            evaluation, patient = Evaluation.from_json(self.outputs(scan)[0].read_text("utf-8")), self._patient_of(scan)
            patients.setdefault(patient, []).append(evaluation)
            start = scan.name.as_posix(), numbers.setdefault(patient, len(patients))
            rows += [
                (*astuple(row), *start, *each.facts["at"][::-1])
                for each in evaluation.lesions
                for row in each.main_rows
            ]
        with staged(self.out_folder / SITES) as draft:
            write_csv(draft, [*(column.name for column in fields(Row)), "scan", "patient", "x", "y", "z"], rows)
        (self.out_folder / POOLED).unlink(missing_ok=True)  # it must not outlive the rows that it came from
        pooled = pool(patients) if patients else []
        with staged(self.out_folder / POOLED) as draft:
            columns = [*(column.name for column in fields(Pooled)), "outcome"]
            write_csv(draft, columns, ((*astuple(each), each.outcome) for each in pooled))
        return pooled
