"""The controls for choosing a lesion and editing its settings."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from taskdenoise.evaluation.lesions import DEFAULT_CONTRAST_HU, DEFAULT_CONTRAST_IN_NOISE, KINDS
from taskdenoise.panels.controls import Controls
from taskdenoise.panels.labels import set_available
from taskdenoise.scene import Node, points
from taskdenoise.scene.freshness import INPUT
from taskdenoise.scene.lesions import lesion_settings, set_lesion_settings
from taskdenoise.scene.outputs import ROLE

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel


class LesionEditor(VTKObservationMixin):
    def __init__(self, ui: Any, controls: Controls, panel: "DenoisePanel", on_change: Callable[[], None]) -> None:
        VTKObservationMixin.__init__(self)
        self._panel, contrast_key = panel, "contrast" if panel.modality == "CT" else "contrast_in_noise"
        self._ui, self._controls, self._on_change, self._contrast_key = ui, controls, on_change, contrast_key
        self._defaults = DEFAULT_CONTRAST_HU if contrast_key == "contrast" else DEFAULT_CONTRAST_IN_NOISE
        self._markups: Node | None = None
        self._listed: list[tuple[int, str]] = []
        self._is_showing = False
        ui.placeButton.connect("clicked()", lambda: points.start_placing(self.markups()))
        ui.lesionBox.connect("currentIndexChanged(int)", self._on_chosen)
        ui.kindBox.connect("currentIndexChanged(int)", lambda index: self._store(kind=KINDS[index]))
        ui.contrastBox.connect("valueChanged(double)", lambda value: self._store(**{contrast_key: value}))
        ui.diameterBox.connect("valueChanged(double)", lambda value: self._store(diameter_mm=value))

    @property
    def point(self) -> int | None:
        """The chosen lesion's index in the markups node."""
        return int(self._listed[self._ui.lesionBox.currentIndex][0]) if self._listed else None

    def state(self) -> tuple[object, ...]:
        """Changes when the chosen lesion does."""
        assert self._markups and self.point is not None
        return tuple(self._markups.GetNthControlPointPositionWorld(self.point)), lesion_settings(
            self._markups, self.point
        )

    def markups(self) -> Node:
        """Return the input's lesions, in sight. A scan that has none gets an empty list."""
        if not self._controls["Lesions"]:
            self._controls["Lesions"] = points.add_points(self._panel.controls["Input"], _("Lesion"), "lesions")
        self._controls["Lesions"].SetDisplayVisibility(True)
        return self._controls["Lesions"]

    def update(self) -> None:
        ui, markups, source = self._ui, self._controls["Lesions"], self._panel.controls["Input"]
        own = [node for node in points.own_points() if node.GetNodeReference(INPUT) is source]
        wanted = [node for node in own if node.GetAttribute(ROLE) == "lesions"] + [markups]
        self._controls.unlist("Lesions", [node for node in points.own_points() if node not in wanted])
        self._controls.show()
        no_input = "" if self._panel.volume else _("Choose an input volume first.")
        set_available(ui.placeButton, _("Then click in a slice view. Drag a lesion to move it."), no_input)
        ui.lesionsSelector.enabled = bool(source)
        ui.contrastBox.suffix = f" {self._panel.unit}" if self._contrast_key == "contrast" else _(" x noise")
        if markups is not self._markups:
            self.removeObservers()
            self._markups = markups
            for event in points.POINT_EVENTS if markups else ():
                self.addObserver(markups, event, self._on_points_changed)
        listed = [(k, markups.GetNthControlPointLabel(k)) for k in points.placed_points(markups)]
        self._is_showing = True
        try:
            if listed != self._listed:
                chosen = ui.lesionBox.currentIndex if len(listed) == len(self._listed) else len(listed) - 1
                self._listed = listed
                ui.lesionBox.clear()
                ui.lesionBox.addItems([label for _point, label in listed])
                ui.lesionBox.currentIndex = chosen
            settings = {} if self.point is None else lesion_settings(markups, self.point)
            ui.kindBox.currentIndex = KINDS.index(settings.get("kind", KINDS[0]))
            contrast = settings.get(self._contrast_key)
            default = self._defaults[KINDS[ui.kindBox.currentIndex]] * self._panel.contrast_scale
            ui.contrastBox.value = default if contrast is None else contrast
            ui.diameterBox.value = settings.get("diameter_mm", 8.0)
        finally:
            self._is_showing = False
        for control in (ui.lesionBox, ui.kindBox, ui.contrastBox):
            control.enabled = bool(listed)
        ui.diameterBox.enabled = KINDS[ui.kindBox.currentIndex] in ("disc", "sphere")

    def _on_points_changed(self, *_event: object) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self._on_change()

    def _on_chosen(self, _index: int) -> None:
        if not self._is_showing:
            self._on_change()

    def _store(self, **change: object) -> None:
        if not self._is_showing and self.point is not None:
            set_lesion_settings(self._markups, self.point, **lesion_settings(self._markups, self.point) | change)
