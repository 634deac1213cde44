"""The mean and the noise before and after, in a region that the user places."""

from typing import TYPE_CHECKING

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from taskdenoise.core.arrays import Array
from taskdenoise.panels.labels import set_available, set_note
from taskdenoise.scene import Node, layout, points, regions

if TYPE_CHECKING:
    from taskdenoise.panels.denoise_panel import DenoisePanel


class RegionReadout(VTKObservationMixin):
    def __init__(self, panel: "DenoisePanel") -> None:
        VTKObservationMixin.__init__(self)
        self._panel, self._ui = panel, panel.ui
        self._region: Node | None = None
        self._ui.regionButton.connect("clicked()", self._on_clicked)

    def refresh(self, *_event: object) -> None:
        panel, ui, region = self._panel, self._ui, self._panel.controls["Region"]
        if region is not self._region:
            self.removeObservers()
            self._region = region
            for event in points.POINT_EVENTS if region else ():
                self.addObserver(region, event, self.refresh)
        if region:
            region.GetDisplayNode().SetGlyphSize(panel.controls["RegionMm"])
        is_open = layout.is_showing() and panel.views.is_mine
        ui.regionButton.text = _("Remove the region") if region else _("Measure a region")
        purpose = _("The mean and the noise before and after. Click in a view to place it, and drag it to move it.")
        set_available(ui.regionButton, purpose, "" if is_open or region else _("Turn on Live side by side."))
        is_placed = region and points.placed_points(region)
        set_note(ui.regionLabel, self._reading(region) if is_open and is_placed and panel.volume else "")

    def _reading(self, region: Node) -> str:
        panel, centre = self._panel, tuple(region.GetNthControlPointPositionWorld(0))
        normal = slicer.util.arrayFromVTKMatrix(layout.slice_logics()[0].GetSliceNode().GetSliceToRAS())[:3, 2]

        def inside(node: Node) -> tuple[Array, ...]:
            return regions.voxels_in_disc(node, centre, normal, panel.controls["RegionMm"])

        source, applied, live = panel.controls["Input"], panel.outputs.current(), panel.live
        before = slicer.util.arrayFromVolume(source)[inside(source)]
        if len(before) < 2:
            return _("The region holds too few of the scan's pixels. Move it, or make it larger.")
        if applied:
            after = slicer.util.arrayFromVolume(applied[0])[inside(applied[0])]
        elif live and live.has_ready((indices := inside(live.nodes.result))[0]):
            after = slicer.util.arrayFromVolume(live.nodes.result)[indices]
        else:
            return _("Region: waiting for the result.")
        means, noises = (
            [f"{measure(values, dtype=float):.{decimals}f}" for values in (before, after)]
            for decimals in [int(np.clip(2 - np.floor(np.log10(before.std(dtype=float) or 1)), 0, 12))]
            for measure in (np.mean, np.std)
        )
        text = _("Region: mean {mean} → {new_mean}, noise {noise} → {new_noise}{unit}")
        unit = f" {panel.unit}".rstrip()
        return text.format(mean=means[0], new_mean=means[1], noise=noises[0], new_noise=noises[1], unit=unit)

    def _on_clicked(self) -> None:
        if self._region:
            points.stop_placing(self._region)
            slicer.mrmlScene.RemoveNode(self._region)
        else:
            self._panel.controls["Region"] = region = regions.add_region(self._panel.controls["Input"])
            points.start_placing(region)
