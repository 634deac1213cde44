"""The SigmaDenoise panel."""

from typing import Any, ClassVar

import numpy as np
import qt
from slicer.i18n import tr as _

from taskdenoise.core.arrays import Array
from taskdenoise.core.volume import Volume
from taskdenoise.ct.other_units import Scale
from taskdenoise.denoisers.settings import CT_MODELS, CtSettings
from taskdenoise.panels.denoise_panel import DenoisePanel
from taskdenoise.panels.labels import number_in
from taskdenoise.panels.marks_button import MarksButton
from taskdenoise.scene import Node, ct
from taskdenoise.scene.volumes import set_window
from taskdenoise.worker.client import shared_worker
from taskdenoise.worker.preview import Preview

_BLACK = -1e9  # on any scale
_SOFT_TISSUE_HU = (-200, 300)
_WINDOWS_HU = ((400, 40), (150, 70), (80, 40), (1500, -600), (1800, 400))
"""The width and the level for soft tissue, liver, brain, lung and bone."""
_FIELDS = {"sigma": "Sigma", "look": "Look", "strength": "Strength", "model": "Model", "assume_hu": "AssumeHu"}


class CtPanel(DenoisePanel):
    name, modality = "SigmaDenoise", "CT"
    own_controls: ClassVar = {
        "Sigma": "sigmaSlider",
        "Model": "modelBox",
        "Weights": "weightsEdit",
        "AssumeHu": "assumeHuBox",
        "NotHu": "notHuBox",
        "Air": "airEdit",
        "Water": "waterEdit",
        "Thickness": "thicknessEdit",
    }
    scan_controls = ("AssumeHu", "NotHu", "Air", "Water", "Thickness")
    restarting_controls = ("Model", "Weights", *scan_controls)

    def __init__(self, layout: Any, logic: Any) -> None:
        self._scale: Scale | None = None
        super().__init__(layout, logic)
        self._marks = MarksButton(self)
        self.ui.sampleButton.connect("clicked()", lambda: self.take_input(ct.load_sample()))
        self.ui.weightsButton.connect("clicked()", self._on_weights)
        self.ui.windowBox.connect("currentIndexChanged(int)", self._on_window)

    @property
    def unit(self) -> str:
        return "" if self.controls["NotHu"] else "HU"

    @property
    def contrast_scale(self) -> float:
        return self._scale.units_a_hu if self._scale else 1.0

    @property
    def noted(self) -> dict[str, object]:
        return {"SliceThickness": self.settings().slice_thickness_mm}

    def list_models(self) -> None:
        for name in CT_MODELS:
            self.ui.modelBox.addItem(name, name)

    def read_input(self, node: Node) -> Volume:
        volume = ct.ct_volume(node, self.settings())
        self._pixel_mm = volume.planes.pixel_mm
        return volume

    def data(self) -> Volume:
        return self.read_input(self.controls["Input"])

    def preview_of(self, node: Node, volume: Volume) -> Preview:
        return Preview(shared_worker, "CT", volume.slices, volume.planes, volume.name, blank=_BLACK)

    def settings(self) -> CtSettings:
        chosen = {name: self.controls[key] for name, key in _FIELDS.items()}
        chosen["slice_thickness_mm"] = number_in(self.controls["Thickness"], _("Slice thickness"))
        if self.controls["NotHu"]:
            chosen |= {"not_hu": True, "air": number_in(self.controls["Air"], _("Air"))}
            chosen |= {"water": number_in(self.controls["Water"], _("Water"))}
        return CtSettings(device=self.device, weights=self.controls["Weights"] or None, **chosen)

    def refresh_own(self, news: dict[str, Any], on_screen: tuple[Array, Array] | None) -> None:
        ui = self.ui
        ui.sigmaMmLabel.text = f"{ui.sigmaSlider.value * self._pixel_mm:.2f} mm" if self.volume else ""
        self._scale = Scale(news["air"], news["water"]) if "air" in news else Scale(-1000, 0) if self.unit else None
        ui.windowBox.enabled, ui.removedLabel.text = bool(self.volume and self._scale), ""
        for name, edit in (("air", ui.airEdit), ("water", ui.waterEdit)):
            edit.enabled, edit.placeholderText = not self.unit, f"{news[name]:.6g}" if name in news else ""
        thickness = news.get("slice_thickness_mm")
        ui.thicknessEdit.placeholderText = f"{thickness:.2g} mm" if thickness else ""
        self._marks.refresh()
        if on_screen and self._scale:
            given, residual = on_screen
            hu = self._scale.to_hu(given - residual)
            soft = (hu > _SOFT_TISSUE_HU[0]) & (hu < _SOFT_TISSUE_HU[1])
            if soft.any():
                removed = f"{np.median(np.abs(residual[soft])) / 0.6745:.3g} {self.unit}".rstrip()
                ui.removedLabel.text = _("{amount} in this slice's soft tissue").format(amount=removed)

    def _on_weights(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.ui.weightsButton, _("Weights"), "", "*.safetensors"):
            self.controls["Weights"] = path

    def _on_window(self, index: int) -> None:
        """The list works as a menu, since the user can drag the window to anything afterwards."""
        if index > 0 and self._scale and (node := self.controls["Input"]):
            width, level = (hu * self._scale.units_a_hu for hu in _WINDOWS_HU[index - 1])
            set_window(node, width, level + self._scale.water)
            self.ui.windowBox.currentIndex = 0
