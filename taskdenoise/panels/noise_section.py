"""What the MRI panel shows of a scan's noise, and the button that turns its level into a volume."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from slicer.i18n import tr as _

from taskdenoise.core.errors import InputError, explain
from taskdenoise.panels.background import Background
from taskdenoise.panels.labels import picture, set_available, set_note
from taskdenoise.scene import Node, mri
from taskdenoise.worker.calls import call

if TYPE_CHECKING:
    from taskdenoise.panels.mri_panel import MriPanel

_PICTURE_PIXELS = 64


class NoiseSection:
    def __init__(self, panel: "MriPanel") -> None:
        self._panel, self._ui = panel, panel.ui
        self._job = Background(self._on_end)
        self._made_for: tuple[object, ...] = ()
        self._map: Node | None = None
        self._drawn: tuple[object, ...] = ()
        self._ui.noiseMapButton.connect("clicked()", self._on_clicked)

    @property
    def shown_map(self) -> Node | None:
        """The map that takes the residual's view, while it describes the scan and the settings."""
        return self._map if self._map and self._map.GetScene() and self._made_for == self._state() else None

    def stop(self) -> None:
        self._job.stop()
        self._map = None

    def refresh(self, news: dict[str, Any]) -> None:
        ui, is_read = self._ui, bool(news.get("noise_level"))
        if not self._panel.volume or self._made_for != self._state():
            self.stop()
        ui.noiseLabel.text = f"{news['noise_level']:.3g}, SNR {news['snr']:.1f}" if is_read else ""
        ui.noiseLevelEdit.placeholderText = f"{news['noise_level']:.4g}" if is_read else ""
        ui.noiseFloorEdit.placeholderText = f"{news['noise_floor']:.2g}" if is_read else ""
        warning = "" if self._panel.controls["NoiseLevel"] else news.get("noise_warning", "")
        set_note(ui.noiseWarningLabel, explain(InputError(warning)))
        ui.noiseFactsLabel.text = _facts(news) if is_read else ""
        spectrum, coils = news.get("spectrum", []) if is_read else [], news.get("correlation", [])
        if (spectrum, coils) != self._drawn:
            self._drawn = spectrum, coils
            ui.spectrumLabel.text = _spectrum_picture(spectrum) if spectrum else ""
            ui.correlationLabel.text = picture(np.array(coils), 0, 1, _PICTURE_PIXELS) if coils else _("No coil data")
        ui.noiseMapButton.checked = bool(self.shown_map) or self._job.is_running
        purpose = _("Add the noise level of each voxel to the scene, and show it in place of the residual.")
        set_available(ui.noiseMapButton, purpose, self._panel.obstacle)

    def _state(self) -> tuple[object, ...]:
        panel, noticed = self._panel, self._panel.noticed
        chosen = [panel.controls[key] for key in ("NoisePercent", "Whiten")]
        return noticed.scan, panel.is_joint or noticed.frame, noticed.options, chosen

    def _on_clicked(self) -> None:
        was_on = self.shown_map or self._job.is_running
        self.stop()
        self._panel.catch_up()
        if not (was_on or self._panel.obstacle):
            self._made_for = self._state()
            self._job.start(self._make())
        self._panel.update()

    def _make(self) -> Iterator[object]:
        panel, node = self._panel, self._panel.controls["Input"]
        assert panel.volume
        slices, extras, frames, number = panel.parts_of(node, panel.volume)
        planes, level = panel.volume.planes, np.empty(panel.volume.voxels.shape[-3:], np.float32)
        arguments = {"planes": asdict(planes), "name": panel.volume.name, "settings": asdict(panel.settings())}
        arrays = {"input": slices, **extras, **{f"frame {k}": frame for k, frame in enumerate(frames)}}
        yield from call(
            "noise_map", {**arguments, "frame": number}, lambda _message: None, arrays, into={"noise map": level}
        )
        self._map = mri.store_noise_map(node, level, panel.companions)

    def _on_end(self, failure: str) -> None:
        self._panel.message = failure
        self._panel.update()


def _facts(news: dict[str, Any]) -> str:
    facts = [_("Neighbouring slices share {share:.0%} of their noise.").format(share=news["slice_correlation"])]
    if news["noise_doubt"] >= 0.01:
        facts.append(_("The level may be off by {share:.0%}.").format(share=news["noise_doubt"]))
    return " ".join(facts)


def _spectrum_picture(spectrum: list[list[float]]) -> str:
    """With the lowest frequencies in the middle, as k-space is drawn. White noise is an even grey."""
    power = np.pad(spectrum, [(len(spectrum), 0)] * 2, "symmetric")
    return picture(power, 0, max(2, power.max()), _PICTURE_PIXELS)
