"""The SigmaDenoise panel."""

from typing import Any, ClassVar

import numpy as np

from taskdenoise.core.arrays import Array
from taskdenoise.core.provenance import Provenance
from taskdenoise.core.volume import Volume
from taskdenoise.denoisers.settings import CtSettings
from taskdenoise.panels.denoise_panel import DenoisePanel
from taskdenoise.panels.marks_button import MarksButton
from taskdenoise.scene import Node, ct
from taskdenoise.worker.client import shared_worker
from taskdenoise.worker.preview import Preview

_BLACK_HU = -3000.0
_SOFT_TISSUE_HU = (-200, 300)


class CtPanel(DenoisePanel):
    name, modality = "SigmaDenoise", "CT"
    own_controls: ClassVar = {"Sigma": "sigmaSlider", "Model": "modelBox", "AssumeHu": "assumeHuBox"}
    restarting_controls = ("Model", "AssumeHu")

    def __init__(self, layout: Any, logic: Any) -> None:
        super().__init__(layout, logic)
        self._marks = MarksButton(self)
        self.ui.sampleButton.connect("clicked()", self._on_sample)

    def read_input(self, node: Node) -> Volume:
        volume = ct.ct_volume(node, self.settings())
        self._pixel_mm = volume.planes.pixel_mm
        return volume

    def preview_of(self, node: Node, volume: Volume) -> Preview:
        return Preview(shared_worker, "CT", volume.slices, volume.planes, volume.name, blank=_BLACK_HU)

    def settings(self) -> CtSettings:
        chosen = {"sigma": "Sigma", "strength": "Strength", "model": "Model", "assume_hu": "AssumeHu"}
        return CtSettings(device=self.device, **{name: self.controls[key] for name, key in chosen.items()})

    def provenance(self, weights_sha256: str) -> Provenance:
        return self.settings().provenance(weights_sha256)

    def evaluation_inputs(self) -> tuple[Volume, dict[str, Any]]:
        return self.read_input(self.controls["Input"]), {"settings": self.settings()}

    def refresh_own(self, news: dict[str, Any], on_screen: tuple[Array, Array] | None) -> None:
        self.ui.sigmaMmLabel.text = f"{self.ui.sigmaSlider.value * self._pixel_mm:.2f} mm" if self.volume else ""
        self.ui.removedLabel.text = ""
        self._marks.refresh()
        if on_screen:
            hu, residual = on_screen
            soft = (hu - residual > _SOFT_TISSUE_HU[0]) & (hu - residual < _SOFT_TISSUE_HU[1])
            if soft.any():
                self.ui.removedLabel.text = (
                    f"{np.median(np.abs(residual[soft])) / 0.6745:.1f} HU in this slice's soft tissue"
                )

    def _on_sample(self) -> None:
        self.controls["Input"] = ct.load_sample()
