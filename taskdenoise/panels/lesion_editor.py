"""The controls for choosing a lesion and editing its settings."""

from collections.abc import Callable
from typing import Any

import slicer
import vtk
from slicer.util import VTKObservationMixin

from taskdenoise.evaluation.lesions import DEFAULT_CONTRAST_HU, DEFAULT_CONTRAST_IN_NOISE, KINDS
from taskdenoise.panels.controls import Controls
from taskdenoise.scene import Node
from taskdenoise.scene.lesions import lesion_settings, placed_points, set_lesion_settings, start_placing


class LesionEditor(VTKObservationMixin):
    def __init__(self, ui: Any, controls: Controls, on_change: Callable[[], None], contrast_key: str) -> None:
        """`contrast_key` is the field of `Lesion` that the contrast box edits."""
        VTKObservationMixin.__init__(self)
        self._ui, self._controls, self._on_change, self._contrast_key = ui, controls, on_change, contrast_key
        self._defaults = DEFAULT_CONTRAST_HU if contrast_key == "contrast" else DEFAULT_CONTRAST_IN_NOISE
        self._markups: Node | None = None
        self._listed: list[tuple[int, str]] = []
        self._is_showing = self._is_new_choice = False
        ui.placeButton.connect("clicked()", self._on_place)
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

    def take_new_choice(self) -> bool:
        """Return whether the user has chosen another lesion since the last call."""
        is_new, self._is_new_choice = self._is_new_choice, False
        return is_new

    def update(self) -> None:
        ui, markups = self._ui, self._controls["Lesions"]
        if markups is not self._markups:
            self.removeObservers()
            self._markups = markups
            if markups:
                events = (markups.PointModifiedEvent, markups.PointRemovedEvent, markups.PointPositionDefinedEvent)
                for event in (*events, vtk.vtkCommand.ModifiedEvent):
                    self.addObserver(markups, event, self._on_points_changed)
        listed = [(k, markups.GetNthControlPointLabel(k)) for k in placed_points(markups)]
        self._is_showing = True
        try:
            if listed != self._listed:
                chosen = ui.lesionBox.currentIndex if len(listed) == len(self._listed) else len(listed) - 1
                self._listed = listed
                ui.lesionBox.clear()
                ui.lesionBox.addItems([label for _, label in listed])
                ui.lesionBox.currentIndex = chosen
            settings = {} if self.point is None else lesion_settings(markups, self.point)
            ui.kindBox.currentIndex = KINDS.index(settings.get("kind", KINDS[0]))
            contrast = settings.get(self._contrast_key)
            ui.contrastBox.value = self._defaults[KINDS[ui.kindBox.currentIndex]] if contrast is None else contrast
            ui.diameterBox.value = settings.get("diameter_mm", 8.0)
        finally:
            self._is_showing = False
        for control in (ui.lesionBox, ui.kindBox, ui.contrastBox):
            control.enabled = bool(listed)
        ui.diameterBox.enabled = KINDS[ui.kindBox.currentIndex] in ("disc", "sphere")

    def _on_place(self) -> None:
        if not self._controls["Lesions"]:
            markups = slicer.mrmlScene.AddNewNodeByClass(
                "vtkMRMLMarkupsFiducialNode", slicer.mrmlScene.GenerateUniqueName("Lesion")
            )
            markups.CreateDefaultDisplayNodes()
            self._controls["Lesions"] = markups
        start_placing(self._controls["Lesions"])

    def _on_points_changed(self, *_: object) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self._on_change()

    def _on_chosen(self, _index: int) -> None:
        if not self._is_showing:
            self._is_new_choice = True
            self._on_change()

    def _store(self, **change: object) -> None:
        if not self._is_showing and self.point is not None:
            set_lesion_settings(self._markups, self.point, **lesion_settings(self._markups, self.point) | change)
