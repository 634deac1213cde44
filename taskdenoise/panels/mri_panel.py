"""The SNACDL panel."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import qt
from slicer.i18n import tr as _

from taskdenoise.core.arrays import Array
from taskdenoise.core.errors import InputError, explain
from taskdenoise.core.volume import Volume
from taskdenoise.denoisers.interface import Scan
from taskdenoise.denoisers.settings import MRI_MODELS, MriSettings
from taskdenoise.io.coil_sets import CoilSet
from taskdenoise.io.raw import RAW_SUFFIXES
from taskdenoise.panels import dependencies
from taskdenoise.panels.background import Background
from taskdenoise.panels.denoise_panel import DenoisePanel
from taskdenoise.panels.labels import number_in, set_available, set_keys, set_note
from taskdenoise.panels.noise_section import NoiseSection
from taskdenoise.scene import Node, mri, sequences, series
from taskdenoise.scene.coil_data import (
    coil_count,
    has_left_its_coils,
    mri_volumes,
    viewable,
    whitened_combination,
)
from taskdenoise.scene.freshness import COMPANIONS, Companions
from taskdenoise.scene.pairs import join_pair
from taskdenoise.scene.volumes import volume_of
from taskdenoise.training.advice import advice
from taskdenoise.worker.calls import call_adapt, fetch_coil_sets
from taskdenoise.worker.client import Message, shared_worker
from taskdenoise.worker.preview import Preview

_SHIPPED = "Shipped"
_SERIES_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".dcm", ".ima")
_DOMAINS = (None, "image", "kspace")


class MriPanel(DenoisePanel):
    name, modality = "SNACDL", "MR"
    own_controls: ClassVar = {
        "Phase": "phaseSelector",
        "Imaginary": "imaginarySelector",
        "Joint": "jointBox",
        "Whiten": "whitenBox",
        "NoisePercent": "noiseBox",
        "NoiseLevel": "noiseLevelEdit",
        "NoiseFloor": "noiseFloorEdit",
        "NoiseMap": "noiseMapSelector",
        "NoiseScan": "noiseScanSelector",
        "NoiseMask": "noiseMaskSelector",
        "Model": "modelBox",
    }
    restarting_controls = ("Model", "Joint", "NoiseLevel", "NoiseFloor")
    scan_controls = (*COMPANIONS, "Imaginary", "NoisePercent", "NoiseLevel", "NoiseFloor")

    def __init__(self, layout: Any, logic: Any) -> None:
        super().__init__(layout, logic)
        self._loading, self._adapting = Background(self._on_job_end), Background(self._on_adapted)
        self._advice, self._advised_on = "", list[object]()
        self._noise = NoiseSection(self)
        self.ui.loadButton.connect("clicked()", self._on_load)
        self.ui.sampleButton.connect("clicked()", lambda: self.load(None))
        self.ui.adaptButton.connect("clicked()", self._on_adapt)
        self.ui.windowBox.visible = False

    def update(self, *_event: object) -> None:
        try:
            if series.is_diffusion(node := self.controls["Input"]):
                self.controls["Input"] = sequences.proxy_of(series.frames_of_diffusion(node))
            elif node and (magnitude := viewable(node)) is not node:
                self.controls["Input"] = magnitude
        except InputError:
            pass  # `read_input` gives the cause
        if imaginary := self.controls["Imaginary"]:
            self.controls["Imaginary"] = None
            self._join(self.controls["Input"], imaginary)
        super().update()

    def cleanup(self) -> None:
        self._loading.stop()
        self._adapting.stop()
        self._noise.stop()
        super().cleanup()

    @property
    def companions(self) -> Companions:
        return mri.companions(self.controls["Input"], *(self.controls[key] for key in COMPANIONS))

    @property
    def noted(self) -> dict[str, object]:
        known = self.volume and self.volume.known_noise
        return {mri.FLOOR: known.floor if known else None, mri.JOINT: self.is_joint or None}

    @property
    def in_place_of_residual(self) -> Node | None:
        return self._noise.shown_map

    @property
    def is_joint(self) -> bool:
        source = self.outputs.source
        return bool(self.controls["Joint"] and sequences.is_sequence(source) and sequences.has_like_frames(source))

    def read_input(self, node: Node) -> Volume:
        self.settings()  # a mistyped number is an obstacle too
        floor = number_in(self.controls["NoiseFloor"], _("Noise floor"))
        return mri.with_given_noise([mri_volumes(node)[1]], self.companions, floor)[0]

    def preview_of(self, node: Node, volume: Volume) -> Preview:
        slices, extras, frames, number = self.parts_of(node, volume)
        return Preview(
            shared_worker, "MR", slices, volume.planes, volume.name, extras=extras, frames=frames, frame=number
        )

    def parts_of(self, node: Node, volume: Volume) -> tuple[Array, dict[str, Array], list[Array], int]:
        """Return what the worker needs, as `Preview` takes it: `slices`, `extras`, `frames` and `frame`."""
        shown, planes, phase = mri_volumes(node)[0], volume.planes, self.companions.get("Phase")
        scan = Scan.of(volume, whitened_combination(node) if volume.voxels.ndim == 4 else None)
        extras = {name: each for name, each in vars(scan).items() if name != "slices" and isinstance(each, np.ndarray)}
        extras |= scan.known_noise.arrays()
        frames = sequences.frames_of(self.outputs.source) if self.is_joint else []
        if volume.voxels.ndim == 4:  # in the scene's order of axes, which copies quickly
            extras["coils"] = np.moveaxis(volume.slices, 0, -1)
        elif np.iscomplexobj(volume.voxels):
            extras["complex"] = volume.slices
        elif phase:
            parts = {f"phase {number}": frame for number, frame in enumerate(frames)} or {"phase": node}
            extras |= {name: planes.view(mri.phase_of(phase, part, shown)) for name, part in parts.items()}
        images = [planes.view(volume_of(frame).voxels) for frame in frames]
        number = sequences.frame_number(node) if frames else 0
        return images[number] if frames else planes.view(shown.voxels), extras, images, number

    def settings(self) -> MriSettings:
        return MriSettings(
            whiten=self.controls["Whiten"],
            joint=self.controls["Joint"],
            look=self.controls["Look"],
            strength=self.controls["Strength"],
            noise_level=number_in(self.controls["NoiseLevel"], _("Noise level")),
            noise_factor=self.controls["NoisePercent"] / 100,
            **mri.chosen_model(None if self.controls["Model"] == _SHIPPED else self.controls["Model"]),
            device=self.device,
        )

    def data(self) -> Volume:
        data = mri.mri_data(self.controls["Input"], self.companions)[1]
        return replace(data, known_noise=self.volume.known_noise) if self.volume else data

    def refresh_own(self, news: dict[str, Any], on_screen: tuple[Array, Array] | None) -> None:
        ui, node = self.ui, self.controls["Input"]
        coils, no_coils = coil_count(node), ""
        ui.whitenBox.text = _("Whiten {count} coils").format(count=coils)
        if has_left_its_coils(node):
            ui.whitenBox.text = _("Whiten coils (not used: the image was edited)")
            no_coils = _("This image no longer matches its coil data, so it is denoised as you see it.")
        elif coils < 2:
            ui.whitenBox.text = _("Whiten coils (no coil data)")
            no_coils = _("This volume has no coil data to whiten. Load raw data to use this.")
        set_available(ui.whitenBox, _("Decorrelate the coils' noise before combining them."), no_coils)
        no_phase = _("The input is complex already.") if coils else "" if node else _("Choose the input first.")
        set_available(ui.phaseSelector, _("The phase of the input, if you have it."), no_phase)
        set_available(ui.imaginarySelector, _("If the input is a real part, choose its imaginary part."), no_phase)
        ui.jointBox.visible = sequences.is_sequence(self.outputs.source)
        ui.noiseSection.enabled = not self.is_applying
        self._noise.refresh(news)
        ui.loadButton.text = _("Cancel loading") if self._loading.is_running else _("Load raw or 4D...")
        self._advise()
        ui.adaptButton.text = _("Cancel") if self._adapting.is_running else _("Adapt to my scans")
        purpose = _(
            "Fine-tune on all coil data in the scene. The model is saved only if it does better on held-back data."
        )
        obstacle = "" if self._adapting.is_running else self.obstacle or (no_coils and _("Load raw data first."))
        set_available(ui.adaptButton, purpose, obstacle)

    def load(self, path: str | None) -> None:
        """Load a raw file, or the sample."""
        try:
            dependencies.ensure([*dependencies.DENOISING, *dependencies.readers_for(Path(path or ""))])
        except InputError as error:
            self.say(explain(error))
            return
        self.enter()
        self._loading.start(dependencies.installing_as_needed(lambda: self._load(path)))
        self.say(_("Loading..."))

    def _join(self, real: Node, imaginary: Node) -> None:
        """The pair's magnitude becomes the input."""
        try:
            joined = join_pair(*(sequences.sequence_behind(part) or part for part in (real, imaginary)))
        except InputError as error:
            self.message = explain(error)
        else:
            magnitude, phase = (sequences.proxy_of(part) if sequences.is_sequence(part) else part for part in joined)
            self.take_input(magnitude)
            self.controls["Phase"] = phase

    def _load(self, path: str | None) -> Iterator[object]:
        hints = {"axes": self.ui.axesEdit.text or None, "domain": _DOMAINS[self.ui.domainBox.currentIndex]}
        hints |= {"variable": self.ui.variableEdit.text or None, "spacing": self._spacing()}
        hints |= {"calibration": self.ui.calibrationEdit.text or None, "zero_fill": self.ui.zeroFillBox.checked}
        found: list[CoilSet] = []
        yield from fetch_coil_sets({"path": path, "hints": hints}, found)
        self.take_input(mri.add_loaded(found, Path(path) if path else None))
        self.message = found[0].note
        # They described that file, and would misdescribe the next.
        for edit in (self.ui.axesEdit, self.ui.variableEdit, self.ui.spacingEdit, self.ui.calibrationEdit):
            edit.text = ""
        self.ui.domainBox.currentIndex = 0

    def _spacing(self) -> list[float] | None:
        text = self.ui.spacingEdit.text
        try:
            return [float(size) for size in re.split(r"\s*[x,]\s*|\s+", text.strip())] if text.strip() else None
        except ValueError:
            message = _('Array spacing must be three sizes in mm, such as 0.9 0.9 3, not "{text}".')
            raise InputError(message.format(text=text)) from None

    def _on_load(self) -> None:
        if self._loading.is_running:
            self._loading.stop()
            self.say(_("Cancelled."))
            return
        suffixes = " ".join(f"*{suffix}" for suffix in (*RAW_SUFFIXES, *_SERIES_SUFFIXES))
        kinds = _("Raw data and series ({suffixes});;Any file of a DICOM series (*)").format(suffixes=suffixes)
        if path := qt.QFileDialog.getOpenFileName(self.ui.loadButton, _("Load raw data or a series"), "", kinds):
            self.load(path)

    def _on_adapt(self) -> None:
        if self._adapting.is_running:
            self._adapting.stop()
            self._on_adapted(_("Cancelled. No model was saved."))
        else:
            self.ui.adaptProgressBar.value = 0
            self._adapting.start(self._adapt(self.ui.modelNameEdit.text.strip()))
            self.refresh()

    def _adapt(self, name: str) -> Iterator[object]:
        def on_message(message: Message) -> None:
            if "done" in message:
                self.ui.adaptProgressBar.value = 100 * message["done"] // message["total"]
            if message.get("saved"):
                self.list_models()
                self.controls["Model"] = name
            self._advice = message.get("outcome", self._advice)

        scans = mri.coil_scans()
        self._advice = advice(scans)
        self.refresh()
        arguments = {
            "folder": str(mri.models_folder()),
            "name": name,
            "steps": self.ui.stepsBox.value,
            "device": self.device,
        }
        yield from call_adapt(scans, arguments, on_message)

    def _on_adapted(self, failure: str) -> None:
        self._advice = failure or self._advice
        self.refresh()

    def _advise(self) -> None:
        """Say what adapting can gain before the user waits for it."""
        if self.noticed.scan != self._advised_on and not self._adapting.is_running:
            self._advised_on = self.noticed.scan
            try:
                self._advice = advice(mri.coil_scans()) if coil_count(self.controls["Input"]) > 1 else ""
            except InputError as error:
                self._advice = explain(error)
        set_note(self.ui.adaptLabel, self._advice)

    def _on_job_end(self, failure: str) -> None:
        self.say(failure or self.message)

    def list_models(self) -> None:
        set_keys(self.ui.modelBox, [_SHIPPED])
        for name in (*MRI_MODELS[1:], *mri.model_names()):
            if self.ui.modelBox.findData(name) < 0:
                self.ui.modelBox.addItem(name, name)
